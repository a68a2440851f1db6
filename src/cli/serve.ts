import { resolve } from "node:path";
import { createLogger } from "../core/runtime/logger.js";
import { loadConfig } from "../service/config/load.js";
import type { Config } from "../service/config/schema.js";
import { serve as start, type Server } from "../service/workers/serve.js";
import { watchSelf } from "../service/workers/watchdog.js";
import { requireConfig, type ConfigOption } from "./inputs.js";
import type { Outcome } from "./output.js";
import { stopSignal } from "./signals.js";

/** Resolves once the service has stopped, after SIGTERM or Ctrl-C. */
export async function serveUntilSignal(
  options: ConfigOption & { listen?: string },
  onListening?: (server: Server) => unknown,
): Promise<void> {
  const withListen = (config: Config): Config => ({ ...config, listen: options.listen ?? config.listen });
  const path = resolve(options.config);
  const config = withListen(await requireConfig(options));
  const source = options.config === "-" ? undefined : { path, load: () => withListen(loadConfig(path)) };
  const logger = createLogger(config.log_level);
  const signalled = stopSignal();
  const starting = start(config, logger, source);
  process.on("SIGHUP", () => void starting.then((started) => started.reload()));
  const server = await starting;
  watchSelf(config.state_dir);
  await onListening?.(server);
  await signalled;
  logger.info("stopping");
  await server.stop();
}

export async function serve(options: ConfigOption & { listen?: string }): Promise<Outcome> {
  await serveUntilSignal(options);
  process.exit(0);
}
