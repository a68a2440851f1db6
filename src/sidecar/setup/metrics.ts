import { collectDefaultMetrics, Counter, Gauge, Registry } from "prom-client";

/** Where a request came in: from another agent, or from this one to a peer, an MCP server, the web or a webhook. */
export type Route = "inbound" | "peer" | "mcp" | "egress" | "push";

const ROUTES: Route[] = ["inbound", "peer", "mcp", "egress", "push"];

/** No label holds anything that a request supplies. */
export class SidecarMetrics {
  readonly registry = new Registry();
  readonly requests = this.#counter("hopgate_sidecar_requests_total", "Requests, by route");
  readonly refusals = this.#counter("hopgate_sidecar_refusals_total", "Requests that were refused, or had no decision");
  readonly failures = this.#counter("hopgate_sidecar_failures_total", "Requests whose far end gave no answer");

  constructor(tasks: { running: number; waiting: number }) {
    collectDefaultMetrics({ register: this.registry });
    for (const state of ["running", "waiting"] as const)
      new Gauge({
        name: `hopgate_sidecar_tasks_${state}`,
        help: `Tasks that are ${state}`,
        registers: [this.registry],
        collect() {
          this.set(tasks[state]);
        },
      });
  }

  #counter(name: string, help: string): Counter<"route"> {
    const counter = new Counter({ name, help, labelNames: ["route"], registers: [this.registry] });
    for (const route of ROUTES) counter.inc({ route }, 0);
    return counter;
  }
}
