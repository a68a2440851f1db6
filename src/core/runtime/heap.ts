import { setFlagsFromString } from "node:v8";

/** V8 lets the heap grow to four times what is live before it collects, which would multiply every cache's bound. */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=60");
}

/** Little outlives a request, so waking threads to help with a young collection costs more than it saves. */
export function collectYoungOnOneThread(): void {
  setFlagsFromString("--no-parallel-scavenge");
}
