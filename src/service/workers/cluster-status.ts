import { setTimeout as sleep } from "node:timers/promises";
import { AggregatorRegistry } from "prom-client";
import type { ConfigWatcher } from "../config/watcher.js";
import type { ClusterStatus } from "../http/routes.js";
import type { PolicyWatcher } from "../rules/watcher.js";
import type { MetricSnapshot, Worker } from "./worker.js";

const ANSWER_WITHIN_MS = 2000;

function orElse<T>(asked: Promise<T>, fallback: T): Promise<T> {
  return Promise.race([asked.catch(() => fallback), sleep(ANSWER_WITHIN_MS, fallback, { ref: false })]);
}

const isCumulative = ({ name, type }: MetricSnapshot[number]): boolean =>
  name.startsWith("hopgate_") && String(type) !== "gauge";

/** `workers` has a gap for each that is not running. */
export function createClusterStatus(
  workers: () => (Worker | undefined)[],
  policies: PolicyWatcher,
  configs: ConfigWatcher,
): ClusterStatus {
  const lastSeen = new Map<Worker, MetricSnapshot>();
  /** What dead workers had counted. Dropping it would look to Prometheus like a reset of the whole sum. */
  const retired: MetricSnapshot[] = [];
  return {
    policy: () => Promise.resolve({ ...policies.status(), configuration: configs.status }),

    async ready() {
      const answers = await Promise.all(workers().map(async (worker) => worker && orElse(worker.ready(), false)));
      return answers.length > 0 && answers.every(Boolean);
    },

    async metrics() {
      const living = workers().filter((worker) => worker !== undefined);
      const snapshots = await Promise.all(
        living.map((worker) => orElse<MetricSnapshot | undefined>(worker.metrics(), undefined)),
      );
      for (const [index, worker] of living.entries()) {
        const snapshot = snapshots[index] ?? lastSeen.get(worker)?.filter(isCumulative);
        if (snapshot && workers().includes(worker)) lastSeen.set(worker, snapshot);
      }
      for (const [worker, snapshot] of lastSeen) {
        if (workers().includes(worker)) continue;
        lastSeen.delete(worker);
        retired.push(snapshot.filter(isCumulative));
      }
      return AggregatorRegistry.aggregate([
        ...lastSeen.values(),
        ...retired,
        await policies.registry.getMetricsAsJSON(),
        await configs.registry.getMetricsAsJSON(),
      ]).metrics();
    },
  };
}
