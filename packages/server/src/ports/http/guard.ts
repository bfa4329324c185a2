// What every HTTP request passes before its route: the limits, the browser check, and the caller's permission.
import { ApiError } from "@muster/core";
import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Access, Need } from "../../access/access.ts";
import { type Auth, bearerToken, type Credentials } from "../../access/auth.ts";
import { needOfRoute, REQUEST_NEEDS } from "../../access/needs.ts";
import { serveRoute } from "../../operator-route.ts";
import type { Limits } from "../limits.ts";
import { checkOrigin } from "./browsers.ts";
import { addressOf, Form, header, rawParams } from "./call.ts";
import { limitCallers } from "./caller-limits.ts";

declare module "fastify" {
  interface FastifyRequest {
    access: Access;
    /** The caller's name, once it is known. */
    user: string;
  }
}

export interface GuardOptions {
  auth: Auth;
  limits: Limits;
  isOurName(name: string): boolean;
  onLoopback: boolean;
}

/** Of the forms whose passwords wait to be checked. Small ones are bounded by the number of such checks. */
const UNCHECKED_BYTES_MAX = 32 * 1024 * 1024;
const SMALL_FORM_BYTES = 64 * 1024;
const FORM = /^application\/x-www-form-urlencoded/i;
/** An application's own registrations and beats, which would drown the audit. */
const ROUTINE = /^(POST|DELETE) .*\/ns\/instance$|\/instance\/beat$/;

/** From the headers, the query or a form. Prometheus can only send `Basic`. */
export function credentialsOf(request: FastifyRequest): Credentials {
  const params = rawParams(request);
  const given = (name: string) => header(request, name) ?? (params[name] || undefined);
  const authorization = given("Authorization");
  const basic = Buffer.from(/^Basic +(\S+)/i.exec(authorization ?? "")?.[1] ?? "", "base64").toString();
  const [, username = given("username"), password = given("password")] = /^([^:]*):(.*)$/s.exec(basic) ?? [];
  return { token: bearerToken(authorization) ?? given("accessToken"), username, password, ip: addressOf(request) };
}

export function admitAs(need: Need | undefined, request: FastifyRequest, auth: Auth): Promise<Access> {
  return auth.admit(
    need,
    () => credentialsOf(request),
    ({ name }) => Object.assign(request, { user: name }),
  );
}

/** Call it before adding routes. It gives the step that admits a request once its body, and so its form, is read. */
export function addGuard(app: FastifyInstance, { auth, limits, isOurName, onLoopback }: GuardOptions) {
  const routes: { method: string; route: string; need: Need | undefined }[] = [];
  const needs = new Map<string, Need | undefined>();
  const refusalOf = limitCallers(app, limits);
  let uncheckedBytes = 0;

  const callOf = ({ method, routeOptions }: FastifyRequest) => `${method} ${routeOptions.url}`;
  const recordOf = (request: FastifyRequest) => {
    const { user, access } = request;
    return { user, ip: addressOf(request), call: callOf(request), subjects: access?.named ?? [] };
  };

  app.decorateRequest("access").decorateRequest("user", "");

  app.addHook("onRoute", ({ method: methods, url }) => {
    for (const method of [methods].flat()) {
      const need = needOfRoute(method, url);
      needs.set(`${method} ${url}`, need);
      if (method !== "HEAD") routes.push({ method, route: url, need });
    }
  });

  app.addHook("onRequest", (request, reply, done) => {
    // Errors quote the caller's text, which no browser may take for a page.
    reply.header("x-content-type-options", "nosniff");
    // A busy node must not look dead to whatever would restart it.
    if (request.url === "/healthz" || request.url === "/readyz") return done();
    const refusal = refusalOf(request, reply.raw);
    if (refusal) {
      reply.header("connection", "close").header("retry-after", "1");
      return done(refusal);
    }
    if (!auth.enabled) checkOrigin(request.headers, isOurName, onLoopback);
    // Only a form can hold credentials, so any other body, such as an archive, is not read for a stranger.
    const { "content-type": type = "", "content-length": length = "0", "transfer-encoding": chunked } = request.headers;
    if (!auth.enabled || FORM.test(type) || (length === "0" && !chunked)) return done();
    admit(request).then(() => done(), done);
  });

  app.addHook("onError", (request, _reply, error, done) => {
    if (error instanceof ApiError && error.code === "forbidden") auth.audit.refused(recordOf(request), error.message);
    auth.conceal(error);
    done();
  });

  app.addHook("onResponse", (request, { statusCode }, done) => {
    const { method, access } = request;
    const call = callOf(request);
    const need = needs.get(call);
    const changes =
      method !== "GET" && method !== "HEAD" && (need === "write" || need === "admin" || access?.named.length > 0);
    const isRoutine = ROUTINE.test(call) && !/^(f|n|0|off)/i.test(rawParams(request).ephemeral?.trim() ?? "");
    if (changes && statusCode < 300 && !isRoutine) auth.audit.changed(recordOf(request));
    done();
  });

  /** Always afresh: an account may have ended while the body was on its way. */
  async function admit(request: FastifyRequest): Promise<void> {
    const need = request.is404 ? "login" : needs.get(callOf(request));
    const { body } = request;
    const mayWait = auth.enabled && body instanceof Form && body.bytes.length > SMALL_FORM_BYTES;
    const bytes = mayWait ? body.bytes.length : 0;
    if (bytes > 0 && uncheckedBytes + bytes > Math.max(UNCHECKED_BYTES_MAX, bytes) && !credentialsOf(request).token)
      throw new ApiError(
        "overloaded",
        "Too many large requests wait for a password check. Try again, or send a token.",
      );
    uncheckedBytes += bytes;
    try {
      request.access = await admitAs(need, request, auth);
    } finally {
      uncheckedBytes -= bytes;
    }
  }

  serveRoute(app, "permissions", () => ({
    routes,
    requests: [...REQUEST_NEEDS].map(([type, need]) => ({ type, need })),
  }));
  return admit;
}
