// Requests that arrive in one turn of the event loop go through each step together, and share a look at the store and a write.

let coming: Promise<void> | undefined;
let isUnderWay = false;

/** All that waits for the next turn resumes together. Separate calls of `setImmediate` would each run to their end. */
export function nextTurn(): Promise<void> {
  coming ??= new Promise((resolve) => {
    setImmediate(() => {
      coming = undefined;
      isUnderWay = true;
      resolve();
    });
    setImmediate(() => {
      isUnderWay = false;
    });
  });
  return coming;
}

/** Calls back once the other requests of this turn have come as far as they can. */
export function afterTheOthers(callback: () => void): void {
  // Those that resumed together are done when no promise is left to run. Others resume one by one, as their I/O ends.
  if (isUnderWay) process.nextTick(callback);
  else setImmediate(callback);
}
