import { setTimeout as sleep } from "node:timers/promises";

const REST_FACTOR = 5;
const LONGEST_REST_MS = 100;

/** For what anyone may ask: however many do, it takes a small part of the time. Each gets a result from after it asked. */
export function sharedAmongCallers<T>(work: () => Promise<T>): () => Promise<T> {
  let next: Promise<T> | undefined;
  let rested: Promise<unknown> = Promise.resolve();
  const run = (): Promise<T> => {
    next = undefined;
    const startedAt = performance.now();
    const result = work();
    const rest = (): Promise<void> => sleep(Math.min(REST_FACTOR * (performance.now() - startedAt), LONGEST_REST_MS));
    rested = result.then(rest, rest);
    return result;
  };
  return () => {
    next ??= rested.then(run);
    return next;
  };
}
