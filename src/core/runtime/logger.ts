import { destination, pino, type Logger } from "pino";

export type { Logger };

/** A process's own log: JSON lines on standard error. Decisions go to the decision log instead. */
export function createLogger(level: string): Logger {
  const formatters = { level: (label: string): object => ({ level: label }) };
  const stream = destination({ fd: 2, sync: true });
  // A full disk under the service's own log must not take the process down.
  stream.on("error", () => undefined);
  return pino({ level, formatters, base: { pid: process.pid }, timestamp: pino.stdTimeFunctions.isoTime }, stream);
}
