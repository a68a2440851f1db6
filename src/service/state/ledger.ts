import { afterTheOthers } from "../../core/base/turn.js";
import { accountsOf, Settlement, type LiveState, type Outcome, type StateNeeds } from "./settlement.js";
import type { Changes, Expiring, LockedState, Store } from "./store.js";

/** Bounds how long one transaction holds its locks. */
const MAX_BATCH = 256;
/** While one batch waits for the disk, another is judged. */
const MAX_COMMITS = 2;
const MIN_SPLIT = 8;

interface Waiting {
  needs: StateNeeds;
  judge(state: LiveState): Outcome;
  resolve(outcome: never): void;
  reject(error: unknown): void;
}

/**
 * Judges decisions against the live state. Those that arrive in one turn of the event loop share one look at the
 * revocations; those with a proof, a total or marks also share one transaction, and so one sync to disk.
 */
export class Ledger {
  #plain: Waiting[] = [];
  readonly #stateful: Waiting[] = [];
  #scheduled = false;
  #commits = 0;

  constructor(private readonly store: Store) {}

  /** `judge` runs with the totals that it needs locked. What it returns is given back once its effects are durable. */
  settle<T extends Outcome>(needs: StateNeeds, judge: (state: LiveState) => T): Promise<T> {
    return new Promise((resolve, reject) => {
      const needsTransaction =
        needs.proof || needs.admission || needs.marks || needs.approval || needs.charges.length > 0;
      const queue = needsTransaction ? this.#stateful : this.#plain;
      queue.push({ needs, judge, resolve, reject });
      this.#schedule();
    });
  }

  #schedule(): void {
    if (!this.#scheduled) afterTheOthers(this.#flush);
    this.#scheduled = true;
  }

  readonly #flush = (): void => {
    const plain = this.#plain;
    this.#plain = [];
    this.#scheduled = false;
    let state: LiveState | undefined;
    for (const waiting of plain) {
      try {
        state ??= { revocations: this.store.revocations(), replayed: false };
        waiting.resolve(waiting.judge(state) as never);
      } catch (error) {
        waiting.reject(error);
      }
    }
    while (this.#stateful.length > 0 && this.#commits < MAX_COMMITS) {
      const share = Math.ceil(this.#stateful.length / (MAX_COMMITS - this.#commits));
      void this.#commit(this.#stateful.splice(0, Math.min(Math.max(share, MIN_SPLIT), MAX_BATCH)));
    }
  };

  async #commit(batch: Waiting[]): Promise<void> {
    this.#commits++;
    const proofs = new Map<string, Expiring>();
    const accounts = new Map<string, Expiring>();
    for (const { needs } of batch) {
      if (needs.proof) proofs.set(needs.proof.id, needs.proof);
      for (const { account: id, expiresAt, lifetime } of accountsOf(needs))
        accounts.set(id, { id, expiresAt, lifetime });
    }
    const approvalRoots = new Set(batch.flatMap(({ needs }) => needs.approval?.root.account ?? []));
    const outcomes = new Map<Waiting, unknown>();
    try {
      // Fails at once while the store is known to be down, rather than after a time-out.
      this.store.revocations();
      await this.store.transact([...proofs.values()], [...accounts.values()], [...approvalRoots], (locked) =>
        this.#judgeAll(batch, locked, outcomes),
      );
      for (const [waiting, outcome] of outcomes) waiting.resolve(outcome as never);
    } catch (error) {
      for (const waiting of batch) waiting.reject(error);
    }
    this.#commits--;
    if (this.#stateful.length > 0) this.#schedule();
  }

  #judgeAll(batch: Waiting[], locked: LockedState, outcomes: Map<Waiting, unknown>): Changes {
    const settlement = new Settlement(locked, this.store.revocations());
    for (const waiting of batch) {
      try {
        outcomes.set(
          waiting,
          settlement.settle(waiting.needs, (state) => waiting.judge(state)),
        );
      } catch (error) {
        waiting.reject(error);
      }
    }
    return settlement.changes;
  }
}
