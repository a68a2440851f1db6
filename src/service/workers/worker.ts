import type { MetricObjectWithValues, MetricValue } from "prom-client";
import type { Bundle } from "../../core/policy/bundle.js";
import type { LogEvent } from "../audit/format.js";
import type { Config } from "../config/schema.js";
import { configure, withPolicy, type Configured } from "../decide/configured.js";
import { canDecide, openService, switchTo, type Assignment } from "../decide/service.js";
import { createApp } from "../http/app.js";
import { Metrics } from "../http/metrics.js";
import type { ClusterStatus } from "../http/routes.js";
import { Connections } from "../../core/listen/connections.js";
import { listen } from "../../core/listen/listener.js";
import { collectYoungOnOneThread, limitHeapGrowth } from "../../core/runtime/heap.js";
import type { Logger } from "../../core/runtime/logger.js";
import { pulse } from "./watchdog.js";

export type MetricSnapshot = MetricObjectWithValues<MetricValue<string>>[];

/** What the primary can ask of a worker, in its own process or in another. */
export interface Worker {
  ready(): Promise<boolean>;
  metrics(): Promise<MetricSnapshot>;
  /** Resolves if the worker is not stuck. */
  pulse(): Promise<void>;
  install(bundle: Bundle): Promise<void>;
  /** Gets ready for a configuration, or rejects with why it cannot. Nothing changes until `settle(true)`. */
  stage(config: Config, bundle: Bundle): Promise<void>;
  settle(isAccepted: boolean): Promise<void>;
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
  const connections = new Connections();
  const service = await openService(assignment, logger);
  const recordPolicy = (): void => {
    const { revision, bundle } = service.configured.policy;
    service.log.record({ type: "policy", revision, site_files: bundle.site_files, replaced: bundle.replaced });
  };
  recordPolicy();
  let staged: Configured | undefined;
  let stopping: Promise<void> | undefined;
  const isReady = (): boolean => !stopping && canDecide(service);
  const metrics = new Metrics(isReady, service);
  const listener = await listen(
    createApp({ service, status, metrics, logger, connections }),
    assignment.config,
    logger,
  ).catch(async (error: unknown) => {
    await service.close();
    throw error;
  });
  return {
    url: listener.url,
    ready: () => Promise.resolve(isReady()),
    metrics: () => metrics.registry.getMetricsAsJSON(),
    install(edited) {
      service.configured = withPolicy(service.configured, edited);
      recordPolicy();
      return Promise.resolve();
    },
    pulse: () => pulse(assignment.config.state_dir),
    async stage(config, bundle) {
      staged = await configure(config, bundle, logger, service.configured);
    },
    settle(isAccepted) {
      const { revision } = service.configured.policy;
      if (staged && isAccepted) switchTo(service, staged);
      else staged?.close();
      staged = undefined;
      logger.level = service.configured.config.log_level;
      if (service.configured.policy.revision !== revision) recordPolicy();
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
