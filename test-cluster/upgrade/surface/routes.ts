// Routes and their needs, the operator API's parameters and answers, and the metrics, as a running node lists them.
import type { Call } from "../admin.ts";

interface Permissions {
  routes: { method: string; route: string; need?: string }[];
  requests: { type: string; need?: string }[];
}

interface Schema {
  $ref?: string;
  type?: string;
  enum?: string[];
  default?: unknown;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
}

interface Operation {
  operationId: string;
  parameters: { name: string; required: boolean; schema: Schema }[];
  responses: { 200: { content: { "application/json": { schema: Schema } } } };
}

interface OpenApi {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema> };
}

export async function needFacts(call: Call): Promise<string[]> {
  const { routes, requests } = await call<Permissions>("GET /muster/v1/permissions");
  return [
    ...routes.map(({ method, route, need }) => `route ${method} ${route}: needs ${need}`),
    ...requests.map(({ type, need }) => `request ${type}: needs ${need}`),
  ];
}

export async function operatorApiFacts(call: Call): Promise<string[]> {
  const { paths, components } = await call<OpenApi>("GET /muster/v1/openapi.json");

  function factsOf(path: string, given: Schema, isOptional = false): string[] {
    const schema = components.schemas[given.$ref?.split("/").at(-1) ?? ""] ?? given;
    const { type, items, properties = {}, required = [] } = schema;
    return [
      `${path} is ${type}${isOptional ? " or absent" : ""}`,
      ...(schema.default === undefined ? [] : [`${path} defaults to ${JSON.stringify(schema.default)}`]),
      ...(schema.enum ?? []).map((word) => `${path} may be ${word}`),
      ...(items ? factsOf(`${path}[]`, items) : []),
      ...Object.entries(properties).flatMap(([key, one]) => factsOf(`${path}.${key}`, one, !required.includes(key))),
    ];
  }

  return Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations).flatMap(([method, { operationId, parameters, responses }]) => {
      const required = parameters.filter((one) => one.required).map(({ name }) => name);
      return [
        `is called ${operationId}`,
        // One fact for all, because a new parameter that callers must give is a change.
        `requires ${required.sort().join(", ") || "nothing"}`,
        ...parameters.flatMap(({ name, schema }) => factsOf(`parameter ${name}`, schema)),
        ...factsOf("answer", responses[200].content["application/json"].schema),
      ].map((fact) => `api ${method.toUpperCase()} ${path}: ${fact}`);
    }),
  );
}

export async function metricFacts(call: Call): Promise<string[]> {
  const lines = (await call<string>("GET /metrics")).split("\n");
  return lines.flatMap((line) => {
    const [, family, type] = /^# TYPE (\S+) (\S+)/.exec(line) ?? [];
    if (family) return `metric ${family}: is a ${type}`;
    const [, name, labels = ""] = /^(\w+)(?:\{(.*)\})? /.exec(line) ?? [];
    if (!name) return [];
    const labelNames = labels.match(/\w+(?==")/g) ?? [];
    return [`metric ${name}: has a value`, ...labelNames.map((label) => `metric ${name}: has the label ${label}`)];
  });
}
