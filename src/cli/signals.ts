import { once } from "node:events";

/** Resolves at the first SIGTERM or Ctrl-C. */
export function stopSignal(): Promise<unknown> {
  // npm passes on the Ctrl-C that the terminal has already sent.
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => undefined);
  return Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
}
