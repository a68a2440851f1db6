import { setImmediate as nextTurn } from "node:timers/promises";
import { InputError, Unavailable } from "../base/errors.js";

const MAX_ENTRIES = 100_000;
const MAX_PATH_BYTES = 16 << 20;
/** Entries are not all the work: links are followed, and the segments of a pattern tried, too. */
const MAX_BUSY_MS = 5000;
const SLICE_MS = 1;
const MAX_LONG_WALKS = 8;

let longWalks = 0;

/** What one request may spend on the disk. It works in short slices, so that other requests go on meanwhile. */
export class WalkLimits {
  #entries = 0;
  #pathBytes = 0;
  #busyMs = 0;
  #sliceStart = performance.now();
  #long = false;

  visitEntry(): void {
    if (++this.#entries > MAX_ENTRIES)
      throw new InputError(`the request would visit more than ${MAX_ENTRIES} directory entries; name less`);
  }

  keepPath(path: string): void {
    this.#pathBytes += Buffer.byteLength(path);
    if (this.#pathBytes > MAX_PATH_BYTES)
      throw new InputError(`the request stands for more than ${MAX_PATH_BYTES >> 20} MiB of paths; name less`);
  }

  get sliceIsOver(): boolean {
    return performance.now() - this.#sliceStart > SLICE_MS;
  }

  async pause(): Promise<void> {
    this.#busyMs += performance.now() - this.#sliceStart;
    if (this.#busyMs > MAX_BUSY_MS) throw new InputError("resolving the request takes too long; name less");
    // A slice that a busy machine merely interrupted is not a long walk.
    if (!this.#long && this.#entries > 2000) {
      if (longWalks >= MAX_LONG_WALKS)
        throw new Unavailable("Too many large directory walks are under way; try again shortly");
      this.#long = true;
      longWalks++;
    }
    await nextTurn();
    this.#sliceStart = performance.now();
  }

  end(): void {
    if (this.#long) longWalks--;
  }
}
