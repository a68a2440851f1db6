import Big from "big.js";
import { Unavailable } from "../../core/base/errors.js";
import { amountOf, type Account, type Debit } from "../../core/facts/charge.js";
import type { RevocationView } from "./revocation-view.js";
import type { Admission, Changes, Expiring, LockedState, Store } from "./store.js";

/** Bounds how long one transaction holds its locks. */
const MAX_BATCH = 256;
/** While one batch waits for the disk, another is judged. */
const MAX_COMMITS = 2;
const MIN_SPLIT = 8;

/** What a decision needs from the store. */
export interface StateNeeds {
  proof: Expiring | undefined;
  /** Budgets and limits. */
  charges: readonly Debit[];
  /** An allow debits the charges. */
  debits: boolean;
  /** Where the root's marks are. */
  marks?: Account;
  /** An allow stores it. */
  admission?: Admission;
}

export interface LiveState {
  revocations: RevocationView;
  replayed: boolean;
  spent: Record<string, string> | undefined;
  marks: string[] | undefined;
}

interface Outcome {
  allow: boolean;
  /** To add to the root's. */
  marks?: string[];
}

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
      const needsTransaction = needs.proof || needs.admission || needs.marks || needs.charges.length > 0;
      const queue = needsTransaction ? this.#stateful : this.#plain;
      queue.push({ needs, judge, resolve, reject });
      this.#schedule();
    });
  }

  #schedule(): void {
    if (!this.#scheduled) setImmediate(this.#flush);
    this.#scheduled = true;
  }

  readonly #flush = (): void => {
    const plain = this.#plain;
    this.#plain = [];
    this.#scheduled = false;
    let state: LiveState | undefined;
    for (const waiting of plain) {
      try {
        state ??= { revocations: this.store.revocations(), replayed: false, spent: undefined, marks: undefined };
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
      for (const { account: id, expiresAt, lifetime } of needs.marks ? [...needs.charges, needs.marks] : needs.charges)
        accounts.set(id, { id, expiresAt, lifetime });
    }
    const outcomes = new Map<Waiting, unknown>();
    try {
      // Fails at once while the store is known to be down, rather than after a time-out.
      this.store.revocations();
      await this.store.transact([...proofs.values()], [...accounts.values()], (locked) =>
        this.#judgeAll(batch, locked, outcomes),
      );
      for (const [waiting, outcome] of outcomes) waiting.resolve(outcome as never);
    } catch (error) {
      for (const waiting of batch) waiting.reject(error);
    }
    this.#commits--;
    if (this.#stateful.length > 0) this.#schedule();
  }

  /** Each decision sees what those before it in the batch used and spent. */
  #judgeAll(batch: Waiting[], { usedProofs, totals }: LockedState, outcomes: Map<Waiting, unknown>): Changes {
    const revocations = this.store.revocations();
    const changed = new Map<string, string>();
    const admitted = new Map<string, Admission>();
    const read = (account: string): string => changed.get(account) ?? totalOf(totals, account);
    for (const waiting of batch) {
      const { proof, charges, debits, admission, marks: root } = waiting.needs;
      const replayed = proof !== undefined && usedProofs.has(proof.id);
      if (proof) usedProofs.add(proof.id);
      try {
        const spent = Object.fromEntries(charges.map(({ account }) => [account, read(account)]));
        const marks = root && (fromRow<string[]>(read(root.account)) ?? []);
        const outcome = waiting.judge({ revocations, replayed, spent: charges.length > 0 ? spent : undefined, marks });
        for (const charge of outcome.allow && debits ? charges : []) {
          const amount = amountOf(charge, spent);
          if (amount !== "0") changed.set(charge.account, new Big(read(charge.account)).plus(amount).toString());
        }
        if (root && marks && outcome.marks)
          changed.set(root.account, JSON.stringify([...marks, ...outcome.marks].sort()));
        if (outcome.allow && admission) admitted.set(admission.id, admission);
        outcomes.set(waiting, outcome);
      } catch (error) {
        waiting.reject(error);
      }
    }
    return { totals: changed, admissions: [...admitted.values()] };
  }
}

function totalOf(totals: Map<string, string>, account: string): string {
  const total = totals.get(account);
  if (total === undefined) throw new Unavailable("The store gave no total for a budget");
  return total;
}

const fromRow = <T>(row: string): T | undefined => (row === "0" ? undefined : (JSON.parse(row) as T));
