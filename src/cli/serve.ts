import { createLogger } from "../core/runtime/logger.js";
import { serve as start, type Server } from "../service/workers/serve.js";
import { requireConfig, type ConfigOption } from "./inputs.js";
import type { Outcome } from "./output.js";
import { stopSignal } from "./signals.js";

/** Resolves once the service has stopped, after SIGTERM or Ctrl-C. */
export async function serveUntilSignal(
  options: ConfigOption & { listen?: string },
  onListening?: (server: Server) => unknown,
): Promise<void> {
  const config = await requireConfig(options);
  const logger = createLogger(config.log_level);
  const signalled = stopSignal();
  const server = await start({ ...config, listen: options.listen ?? config.listen }, logger);
  await onListening?.(server);
  await signalled;
  logger.info("stopping");
  await server.stop();
}

export async function serve(options: ConfigOption & { listen?: string }): Promise<Outcome> {
  await serveUntilSignal(options);
  process.exit(0);
}
