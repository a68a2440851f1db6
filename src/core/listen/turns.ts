import { setTimeout as sleep } from "node:timers/promises";
import { nextTurn } from "../base/turn.js";

/** What one owner may start in a turn of the event loop, by itself and beside others. */
const ALONE = { requests: 64, bytes: 512 << 10 };
const SHARED = { requests: 16, bytes: 48 << 10 };
/** An owner counts as being there for this long after its last request. */
const PRESENT_MS = 5000;
/** A request is read, judged and logged within this many turns. */
const TURNS_OF_A_REQUEST = 3;
const SLOW_MS = 10;
const REST_FACTOR = 3;
const LONGEST_REST_MS = 1000;

interface Batch {
  requests: number;
  bytes: number;
  started: Promise<void>;
}

interface Lane {
  /** The batch that can still be joined. */
  filling: Batch | undefined;
  /** Settles when a further batch may be queued for the next turn. */
  free: Promise<void>;
}

/**
 * Starts each owner's requests in batches, one batch a turn, so that nobody waits behind another's backlog. Those of a batch
 * take each step together, which keeps that step's code in the processor's caches.
 */
export class Turns {
  readonly #lanes = new Map<string, Lane>();
  #lastOwner: string | undefined;
  #sharedUntil = 0;

  wait(owner: string, bytes: number): Promise<void> {
    const time = performance.now();
    if (this.#lastOwner !== undefined && owner !== this.#lastOwner) this.#sharedUntil = time + PRESENT_MS;
    this.#lastOwner = owner;
    const limit = time < this.#sharedUntil ? SHARED : ALONE;
    const lane = this.#lanes.get(owner) ?? { filling: undefined, free: Promise.resolve() };
    const { filling } = lane;
    if (filling && filling.requests < limit.requests && filling.bytes + bytes <= limit.bytes) {
      filling.requests++;
      filling.bytes += bytes;
      return filling.started;
    }
    const started = lane.free.then(async () => {
      await nextTurn();
      if (lane.filling === batch) lane.filling = undefined;
    });
    const batch: Batch = { requests: 1, bytes, started };
    lane.filling = batch;
    lane.free = bytes > SHARED.bytes ? started.then(() => this.#restIfSlow()) : started;
    this.#lanes.set(owner, lane);
    return started;
  }

  /** A large body cannot be judged in slices, so its owner then leaves the loop to the others for longer than it held it. */
  async #restIfSlow(): Promise<void> {
    const startedAt = performance.now();
    if (startedAt >= this.#sharedUntil) return;
    for (let turn = 0; turn < TURNS_OF_A_REQUEST; turn++) await nextTurn();
    const tookMs = performance.now() - startedAt;
    if (tookMs > SLOW_MS) await sleep(Math.min(REST_FACTOR * tookMs, LONGEST_REST_MS));
  }
}
