import { availableParallelism } from "node:os";
import pLimit from "p-limit";
import { Counter } from "prom-client";
import { isLoopback } from "../../core/base/download.js";
import { InputError } from "../../core/base/errors.js";
import { ed25519 } from "../../core/keys/ed25519.js";
import { parseListen } from "../../core/listen/address.js";
import type { Logger } from "../../core/runtime/logger.js";
import { listLogFiles, logDirectory } from "../audit/format.js";
import type { Config } from "../config/schema.js";
import { ConfigWatcher, type ConfigSource } from "../config/watcher.js";
import type { Assignment } from "../decide/service.js";
import { PolicyWatcher } from "../rules/watcher.js";
import { identifyStore } from "../state/identify.js";
import { createClusterStatus } from "./cluster-status.js";
import type { Worker } from "./worker.js";

export interface Server {
  url: string;
  /** Reads the configuration again. */
  reload(): void;
  /** Resolves once the requests in flight are answered and every worker has gone. */
  stop(): Promise<void>;
}

function warnOfSetUp(config: Config, logger: Logger): void {
  const { host } = parseListen(config.listen);
  if (!config.tls && host !== "::1" && !isLoopback({ hostname: host }))
    logger.warn("client tokens cross the network in clear; set tls, unless a proxy or mesh encrypts this port");
  if (ed25519.nativeFault !== undefined)
    logger.warn(
      { cause: ed25519.nativeFault },
      "sodium-native cannot be loaded, so new signatures take longer to check",
    );
}

/** Starts the service. With one worker, that runs in this process. With `source`, the configuration is kept up to date. */
export async function serve(loaded: Config, logger: Logger, source?: ConfigSource): Promise<Server> {
  const configs = new ConfigWatcher(loaded, source, logger);
  let { config } = configs;
  const count = config.workers === "auto" ? availableParallelism() : config.workers;
  const policies = await PolicyWatcher.open(config, logger);
  const hasLog = listLogFiles(logDirectory(config.state_dir)).length > 0;
  const store = await identifyStore(config, hasLog, logger);
  const assign = (slot: number): Assignment => ({ config, store, slot, workers: count, bundle: policies.bundle });
  let workers: (Worker | undefined)[] = [];
  const status = createClusterStatus(() => workers, policies, configs);
  // Edits of the policy and of the configuration, and workers that join, must each see the others whole.
  const inTurn = pLimit(1);
  const replaced = new Counter({
    name: "hopgate_workers_replaced_total",
    help: "Workers that died or were stuck",
    registers: [configs.registry],
  });

  let server: Omit<Server, "reload">;
  if (count === 1) {
    const worker = await (await import("./worker.js")).startWorker(assign(0), status, logger);
    workers = [worker];
    server = worker;
  } else {
    const pool = new (await import("./worker-pool.js")).WorkerPool(count, assign, status, inTurn, replaced, logger);
    workers = pool.workers;
    server = { url: await pool.start(), stop: () => pool.stop() };
  }

  const living = (): Worker[] => workers.filter((worker) => worker !== undefined);
  const recordConfig = async (digest: string): Promise<void> =>
    living()[0]?.record({ type: "configuration", digest, workers: count });
  /** Every worker gets ready first, so that an edit which one cannot use reaches none. */
  const apply = async (edited: Config, digest: string): Promise<void> => {
    if ((edited.store_id ?? store.id) !== store.id) throw new InputError("a change of store_id needs a restart");
    const { bundle, commit } = await policies.stage(edited);
    const asked = living();
    const staged = await Promise.allSettled(asked.map((worker) => worker.stage(edited, bundle)));
    const failure = staged.find((outcome) => outcome.status === "rejected");
    if (!failure) {
      config = edited;
      commit();
    }
    // One that dies before it answers is replaced by one with whatever is in force.
    await Promise.allSettled(asked.map((worker) => worker.settle(!failure)));
    if (failure) throw failure.reason;
    logger.level = config.log_level;
    await recordConfig(digest);
  };

  // Only now does each worker have a file, so that the log can later show that one's are gone.
  await recordConfig(configs.status.digest);
  void configs.watch((edited, digest) => inTurn(() => apply(edited, digest)));
  void policies.watch((bundle) => {
    for (const worker of living()) worker.install(bundle).catch(() => undefined);
  }, inTurn);
  warnOfSetUp(config, logger);
  logger.info({ url: server.url, workers: count }, "listening");
  return {
    url: server.url,
    reload: () => configs.ask(),
    stop() {
      configs.stop();
      policies.stop();
      return server.stop();
    },
  };
}
