import { format } from "node:util";
import { collectYoungOnOneThread, limitHeapGrowth } from "../core/runtime/heap.js";
import { createLogger } from "../core/runtime/logger.js";
import { startSidecar } from "../sidecar/run/sidecar.js";
import { loadSidecarConfig } from "../sidecar/setup/config.js";
import { stopSignal } from "./signals.js";

export async function sidecar(options: { config: string }): Promise<never> {
  const config = loadSidecarConfig(options.config);
  const logger = createLogger(config.log_level);
  limitHeapGrowth();
  collectYoungOnOneThread();
  // The A2A SDK prints a stack for each stream that is refused, with a caller's text in it.
  console.error = console.warn = (...parts: unknown[]) => logger.debug(format("%s", ...parts));
  process.removeAllListeners("warning").on("warning", ({ message }) => logger.warn(message));
  const running = await startSidecar(config, logger);
  await stopSignal();
  logger.info("stopping");
  await running.stop();
  process.exit(0);
}
