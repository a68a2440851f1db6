import Big from "big.js";
import { Unavailable } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import { amountOf, type Account, type Debit } from "../../core/facts/charge.js";
import type { ApprovalFact } from "../../core/facts/schemas.js";
import { ApprovalBook, type ApprovalNeed, type ApprovalRequest } from "./approval-book.js";
import type { RevocationView } from "./revocation-view.js";
import type { Admission, ApprovalState, Changes, Expiring, LockedState } from "./store.js";

/** For how long a request may be repeated under its Idempotency-Key. */
export const REPEAT_WINDOW_S = 60;

/** What a decision needs from the store. */
export interface StateNeeds {
  proof: Expiring | undefined;
  /** Budgets and limits. */
  charges: readonly Debit[];
  /** An allow debits the charges. */
  debits: boolean;
  /** Where the root's marks are. */
  marks?: Account;
  approval?: ApprovalNeed;
  /** Where to keep what this request spends, in case it is repeated. */
  receipt?: Account;
  /** An allow stores it. */
  admission?: Admission;
}

export interface LiveState {
  revocations: RevocationView;
  /** The proof has been used, by another request. */
  replayed: boolean;
  /** The same request spent something before, and `spent` leaves that out. */
  repeated?: true;
  spent?: Record<string, string>;
  marks?: string[];
  approval?: ApprovalFact;
}

export interface Outcome {
  allow: boolean;
  /** To add to the root's. */
  marks?: string[];
  /** The approval that an allow uses up. */
  uses?: string;
  asks?: ApprovalRequest;
  /** Set by the settlement, where the outcome asks. */
  awaits?: { state: ApprovalState; isNew: boolean };
}

/** What a request has spent. */
interface Receipt {
  time: number;
  proof: boolean;
  debits: Record<string, string>;
  approval?: ApprovalState;
}

export const accountsOf = ({ charges, marks, receipt, approval }: StateNeeds): Account[] =>
  [...charges, marks, receipt, approval?.root].filter((account) => account !== undefined);

/** The decisions of one transaction. Each sees what those before it used and spent. */
export class Settlement {
  readonly #changed = new Map<string, string>();
  readonly #admitted = new Map<string, Admission>();
  readonly #approvals: ApprovalBook;

  constructor(
    private readonly locked: LockedState,
    private readonly revocations: RevocationView,
  ) {
    this.#approvals = new ApprovalBook(locked.approvals);
  }

  get changes(): Changes {
    return { totals: this.#changed, admissions: [...this.#admitted.values()], approvals: this.#approvals.changes };
  }

  settle<T extends Outcome>(needs: StateNeeds, judge: (state: LiveState) => T): T {
    const { proof, charges, marks: root, receipt, admission, approval } = needs;
    const earlier = receipt && this.#receiptIn(receipt);
    const replayed = proof !== undefined && this.locked.usedProofs.has(proof.id) && earlier?.proof !== true;
    if (proof) this.locked.usedProofs.add(proof.id);
    const spent = Object.fromEntries(charges.map(({ account }) => [account, this.#totalWithout(earlier, account)]));
    const marks = root && ((this.#json(root) ?? []) as string[]);

    const outcome = judge({
      revocations: this.revocations,
      replayed,
      repeated: earlier && true,
      spent: charges.length > 0 ? spent : undefined,
      marks,
      approval: approval && this.#approvals.factsFor(approval, earlier?.approval),
    });

    const debits = outcome.allow && needs.debits ? this.#debit(charges, spent) : {};
    if (root && marks && outcome.marks)
      this.#changed.set(root.account, JSON.stringify([...marks, ...outcome.marks].sort()));
    if (outcome.allow && admission) this.#admitted.set(admission.id, admission);
    if (approval && outcome.asks) outcome.awaits = this.#approvals.ask(approval, outcome.asks);
    const usedApproval = outcome.uses === undefined ? undefined : this.#approvals.use(outcome.uses);
    const usedProof = proof !== undefined && !replayed;
    if (receipt && (usedProof || usedApproval || Object.keys(debits).length > 0)) {
      const kept: Receipt = {
        time: earlier?.time ?? now(),
        proof: usedProof,
        debits: { ...earlier?.debits, ...debits },
        approval: usedApproval ?? earlier?.approval,
      };
      this.#changed.set(receipt.account, JSON.stringify(kept));
    }
    return outcome;
  }

  #debit(charges: readonly Debit[], spent: Record<string, string>): Record<string, string> {
    const debits = charges.map((charge) => [charge.account, amountOf(charge, spent)] as const);
    const made = debits.filter(([, amount]) => amount !== "0");
    for (const [account, amount] of made)
      this.#changed.set(account, new Big(spent[account] as string).plus(amount).toString());
    return Object.fromEntries(made);
  }

  /** By the clock of whichever replica has the repeat, which may be behind the first's. */
  #receiptIn(account: Account): Receipt | undefined {
    const receipt = this.#json(account) as Receipt | undefined;
    return receipt && Math.abs(now() - receipt.time) <= REPEAT_WINDOW_S ? receipt : undefined;
  }

  #totalWithout(earlier: Receipt | undefined, account: string): string {
    const debited = earlier?.debits[account];
    return debited === undefined ? this.#read(account) : new Big(this.#read(account)).minus(debited).toString();
  }

  #json({ account }: Account): unknown {
    const row = this.#read(account);
    return row === "0" ? undefined : JSON.parse(row);
  }

  #read(account: string): string {
    const row = this.#changed.get(account) ?? this.locked.totals.get(account);
    if (row === undefined) throw new Unavailable("The store gave no total for an account");
    return row;
  }
}
