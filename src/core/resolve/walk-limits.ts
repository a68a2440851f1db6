import { setImmediate } from "node:timers/promises";
import { InputError, Unavailable } from "../base/errors.js";
import { FairShare } from "../base/fair-share.js";

const MAX_ENTRIES = 100_000;
const MAX_PATH_BYTES = 16 << 20;
/** Entries are not all the work: links are followed, and the segments of a pattern tried, too. */
const MAX_BUSY_MS = 5000;
const SLICE_MS = 1;

const longWalks = new FairShare(8, 2);
/** For each owner, the turn of the event loop that its last waiting walk will get. */
const lastTurns = new Map<string, Promise<void>>();

/** What one request may spend on the disk. It works in short slices, so that other requests go on meanwhile. */
export class WalkLimits {
  #entries = 0;
  #pathBytes = 0;
  #busyMs = 0;
  #sliceStart = performance.now();
  #long = false;

  /** The walks of one owner share one slice in each turn. */
  constructor(private readonly owner: string) {}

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
      if (!longWalks.take(this.owner, 1))
        throw new Unavailable("Too many large directory walks are under way; try again shortly");
      this.#long = true;
    }
    await this.yieldTurn();
  }

  /** For work that comes to an end by itself, and so is not refused. */
  async yieldTurn(): Promise<void> {
    const turn = Promise.resolve(lastTurns.get(this.owner)).then(() => setImmediate());
    lastTurns.set(this.owner, turn);
    await turn;
    this.#sliceStart = performance.now();
  }

  end(): void {
    if (this.#long) longWalks.release(this.owner, 1);
  }
}
