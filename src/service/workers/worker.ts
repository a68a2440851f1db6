import type { MetricObjectWithValues, MetricValue } from "prom-client";
import type { Bundle } from "../../core/policy/bundle.js";
import type { LogEvent } from "../audit/format.js";
import { withPolicy } from "../decide/configured.js";
import { canDecide, openService, type Assignment } from "../decide/service.js";
import { createApp } from "../http/app.js";
import { Metrics } from "../http/metrics.js";
import type { ClusterStatus } from "../http/routes.js";
import { listen } from "../../core/listen/listener.js";
import { collectYoungOnOneThread, limitHeapGrowth } from "../../core/runtime/heap.js";
import type { Logger } from "../../core/runtime/logger.js";

export type MetricSnapshot = MetricObjectWithValues<MetricValue<string>>[];

/** What the primary can ask of a worker, in its own process or in another. */
export interface Worker {
  ready(): Promise<boolean>;
  metrics(): Promise<MetricSnapshot>;
  install(bundle: Bundle): Promise<void>;
  record(event: LogEvent): Promise<void>;
  stop(): Promise<void>;
}

export async function startWorker(
  assignment: Assignment,
  status: ClusterStatus,
  logger: Logger,
): Promise<Worker & { url: string }> {
  limitHeapGrowth();
  collectYoungOnOneThread();
  const service = await openService(assignment, logger);
  const recordPolicy = (): void => {
    const { revision, bundle } = service.configured.policy;
    service.log.record({ type: "policy", revision, site_files: bundle.site_files, replaced: bundle.replaced });
  };
  recordPolicy();
  let stopping: Promise<void> | undefined;
  const isReady = (): boolean => !stopping && canDecide(service);
  const metrics = new Metrics(isReady);
  const listener = await listen(createApp({ service, status, metrics, logger }), assignment.config, logger).catch(
    async (error: unknown) => {
      await service.close();
      throw error;
    },
  );
  return {
    url: listener.url,
    ready: () => Promise.resolve(isReady()),
    metrics: () => metrics.registry.getMetricsAsJSON(),
    install(edited) {
      service.configured = withPolicy(service.configured, edited);
      recordPolicy();
      return Promise.resolve();
    },
    record(event) {
      service.log.record(event);
      return Promise.resolve();
    },
    stop() {
      stopping ??= listener.close().then(() => service.close());
      return stopping;
    },
  };
}
