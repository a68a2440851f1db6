import { availableParallelism } from "node:os";
import { isLoopback } from "../../core/base/download.js";
import { sha256 } from "../../core/base/encoding.js";
import { ed25519 } from "../../core/keys/ed25519.js";
import { jcs } from "../../core/keys/jcs.js";
import { listLogFiles, logDirectory } from "../audit/format.js";
import type { Config } from "../config/schema.js";
import { resolveSecrets } from "../config/secrets.js";
import type { Assignment } from "../decide/service.js";
import { parseListen } from "../../core/listen/address.js";
import { PolicyWatcher } from "../rules/watcher.js";
import type { Logger } from "../../core/runtime/logger.js";
import { identifyStore } from "../state/identify.js";
import { createClusterStatus } from "./cluster-status.js";
import type { Worker } from "./worker.js";

export interface Server {
  url: string;
  /** Resolves once the requests in flight are answered and every worker has gone. */
  stop(): Promise<void>;
}

/** It covers the clients' token hashes, so a new token shows. The store's URL may hold a password that could be guessed. */
const digestOf = (config: Config): string => sha256(jcs({ ...config, store: config.store !== undefined }));

/** Starts the service. With one worker, that runs in this process. */
export async function serve(loaded: Config, logger: Logger): Promise<Server> {
  const config = resolveSecrets(loaded);
  const count = config.workers === "auto" ? availableParallelism() : config.workers;
  const watcher = await PolicyWatcher.open(config, logger);
  const hasLog = listLogFiles(logDirectory(config.state_dir)).length > 0;
  const store = await identifyStore(config, hasLog, logger);
  const assign = (slot: number): Assignment => ({ config, store, slot, bundle: watcher.bundle });
  let workers: (Worker | undefined)[] = [];
  const status = createClusterStatus(() => workers, watcher);

  let server: Server;
  if (count === 1) {
    const worker = await (await import("./worker.js")).startWorker(assign(0), status, logger);
    workers = [worker];
    server = worker;
  } else {
    const pool = new (await import("./worker-pool.js")).WorkerPool(count, assign, status, logger);
    workers = pool.workers;
    server = { url: await pool.start(), stop: () => pool.stop() };
  }

  // Only now does each worker have a file, so that the log can later show that one's are gone.
  await workers[0]?.record({ type: "configuration", digest: digestOf(config), workers: count });
  void watcher.watch((bundle) => {
    // One that dies before it answers is replaced by one with the new policy.
    for (const worker of workers) worker?.install(bundle).catch(() => undefined);
  });
  const { host } = parseListen(config.listen);
  if (!config.tls && host !== "::1" && !isLoopback({ hostname: host }))
    logger.warn("client tokens cross the network in clear; set tls, unless a proxy or mesh encrypts this port");
  if (ed25519.nativeFault !== undefined)
    logger.warn(
      { cause: ed25519.nativeFault },
      "sodium-native cannot be loaded, so new signatures take longer to check",
    );
  logger.info({ url: server.url, workers: count }, "listening");
  return {
    url: server.url,
    stop() {
      watcher.stop();
      return server.stop();
    },
  };
}
