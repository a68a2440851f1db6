import { BuiltinFailure } from "./values.js";

const LIMIT_MS = 1000;

let endsAt = Infinity;

/** Called at the start of an evaluation. WASM's own work is counted in steps, which do not see the host's. */
export function startDeadline(): void {
  endsAt = performance.now() + LIMIT_MS;
}

export function requireTimeLeft(): void {
  if (performance.now() > endsAt) throw new BuiltinFailure(`the rules have run for more than ${LIMIT_MS} ms`);
}
