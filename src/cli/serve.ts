import { once } from "node:events";
import { createLogger } from "../service/runtime/logger.js";
import { serve as start, type Server } from "../service/workers/serve.js";
import { requireConfig, type ConfigOption } from "./inputs.js";
import type { Outcome } from "./output.js";

/** Resolves once the service has stopped, after SIGTERM or Ctrl-C. */
export async function serveUntilSignal(
  options: ConfigOption & { listen?: string },
  onListening?: (server: Server) => unknown,
): Promise<void> {
  const config = await requireConfig(options);
  const logger = createLogger(config.log_level);
  const signalled = Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
  // npm passes on the Ctrl-C that the terminal has already sent.
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => undefined);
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
