// Turns plain numbers into Prometheus's text. prom-client's own metrics would cost each push a hash of its labels.
import { DELAY_BOUNDS_MS, type Histogram } from "@muster/core";
import { type Metric, Registry } from "prom-client";

type Labels = Record<string, string>;
/** Nothing, where this node has no such figure. */
type Value = number | boolean | undefined;

export function createExposition() {
  const registry = new Registry();

  function add(type: string, name: string, help: string, values: object[]): void {
    registry.registerMetric({ name, get: async () => ({ name, help, type, values }) } as unknown as Metric);
  }

  const plain = (type: string) => (name: string, help: string, given: Value | [Labels, Value][]) => {
    const series: [Labels, Value][] = Array.isArray(given) ? given : [[{}, given]];
    const values = series.flatMap(([labels, value]) => (value === undefined ? [] : { labels, value: Number(value) }));
    add(type, name, help, values);
  };

  return {
    gauge: plain("gauge"),
    counter: plain("counter"),

    histogram(name: string, help: string, { counts, sumMs }: Histogram): void {
      let total = 0;
      const buckets = [...counts].map((count, at) => {
        total += count;
        const boundMs = DELAY_BOUNDS_MS[at];
        return { metricName: `${name}_bucket`, labels: { le: boundMs ? boundMs / 1000 : "+Inf" }, value: total };
      });
      const sum = { metricName: `${name}_sum`, value: sumMs / 1000 };
      add("histogram", name, help, [...buckets, sum, { metricName: `${name}_count`, value: total }]);
    },

    finish: async () => ({ contentType: registry.contentType, text: await registry.metrics() }),
  };
}
