// The entry point of each worker process, when there are several.
import type { Bundle } from "../../core/policy/bundle.js";
import type { LogEvent } from "../audit/format.js";
import type { Config } from "../config/schema.js";
import type { Assignment } from "../decide/service.js";
import type { ClusterStatus } from "../http/routes.js";
import { createLogger } from "../../core/runtime/logger.js";
import { connect, type Port } from "./channel.js";
import { startWorker, type Worker } from "./worker.js";

export interface Primary extends ClusterStatus {
  assignment(): Promise<Assignment>;
  started(url: string): Promise<void>;
  failed(cause: string): Promise<void>;
}

const primary: Primary = connect<Primary, Worker>(process as unknown as Port, {
  ready: async () => (await worker).ready(),
  metrics: async () => (await worker).metrics(),
  install: async (bundle: Bundle) => (await worker).install(bundle),
  pulse: async () => (await worker).pulse(),
  stage: async (config: Config, bundle: Bundle) => (await worker).stage(config, bundle),
  settle: async (isAccepted: boolean) => (await worker).settle(isAccepted),
  record: async (event: LogEvent) => (await worker).record(event),
  stop,
});

const worker = primary
  .assignment()
  .then((assignment) => startWorker(assignment, primary, createLogger(assignment.config.log_level)));

async function stop(): Promise<void> {
  await (await worker).stop();
  process.exit(0);
}

// A terminal sends Ctrl-C to every process of the group; the primary decides the order, and does the reloading.
for (const signal of ["SIGINT", "SIGHUP"]) process.on(signal, () => undefined);
process.on("SIGTERM", () => void stop());

try {
  await primary.started((await worker).url);
} catch (error) {
  await primary.failed((error as Error).message);
  process.exit(2);
}
