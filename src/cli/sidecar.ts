import { format } from "node:util";
import { collectYoungOnOneThread, preferSmallMemory } from "../core/runtime/heap.js";
import { createLogger } from "../core/runtime/logger.js";
import { stopSignal } from "./signals.js";

export async function sidecar(options: { config: string }): Promise<never> {
  collectYoungOnOneThread();
  preferSmallMemory();
  const { loadSidecarConfig } = await import("../sidecar/setup/config.js");
  const config = loadSidecarConfig(options.config);
  const logger = createLogger(config.log_level);
  const { startSidecar } = await import("../sidecar/run/sidecar.js");
  // The A2A SDK prints a stack for each stream that is refused, with a caller's text in it.
  for (const level of ["error", "warn"] as const)
    console[level] = (...parts: unknown[]) => logger.debug(format("%s", ...parts));
  process.removeAllListeners("warning").on("warning", ({ message }) => logger.warn(message));
  const running = await startSidecar(config, logger);
  await stopSignal();
  logger.info("stopping");
  await running.stop();
  process.exit(0);
}
