import { setFlagsFromString } from "node:v8";

/** V8 lets the heap grow to four times what is live before it collects, which would multiply every cache's bound. */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=60");
}

/** Little outlives a request, so waking threads to help with a young collection costs more than it saves. */
export function collectYoungOnOneThread(): void {
  setFlagsFromString("--no-parallel-scavenge");
}

/**
 * For a process that runs beside each agent. It must be called before modules load, since that grows the young generation
 * to 32 MB. Optimising the HTTP parser's WebAssembly would leave another 20 MB behind.
 */
export function preferSmallMemory(): void {
  setFlagsFromString("--semi-space-growth-factor=1");
  setFlagsFromString("--heap-growing-percent=25");
  setFlagsFromString("--no-wasm-dynamic-tiering");
  setFlagsFromString("--no-wasm-tier-up");
}
