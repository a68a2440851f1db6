import type { Revocation } from "../../core/api/types.js";
import { InputError, messageOf, Unavailable } from "../../core/base/errors.js";
import type { RevocationView } from "./revocation-view.js";

/** A row that is kept until nothing can refer to it. */
export interface Expiring {
  id: string;
  expiresAt: number;
  /** The most seconds that it can be needed for, whatever the time is now. */
  lifetime: number;
}

/** An approval without the call that it shows. Its root's lock is held to change it. */
export interface ApprovalState {
  id: string;
  /** The account whose lock guards it. */
  root: string;
  /** The digest of the call, and the codes of the rules, that it is for. */
  call: string;
  rules: string[];
  principal: string;
  status: "pending" | "approved" | "rejected" | "used";
  created_at: number;
  expires_at: number;
  asked_by: string[];
  answered_by?: string;
  note?: string;
}

export interface ApprovalChange {
  state: ApprovalState;
  /** For a new one: the call as an approver sees it, in JSON. */
  shown?: string;
}

export interface LockedState {
  /** Those of the given roots that are neither used nor swept. */
  approvals: ApprovalState[];
  /** The proofs, among those given, that had been used before. */
  usedProofs: Set<string>;
  /** What each account given holds: a total as an exact decimal, or as JSON a root's marks or what one request spent. "0" if it is new. */
  totals: Map<string, string>;
}

/** The last chain under which an agent let one caller in for one principal. */
export interface Admission extends Expiring {
  /** The same for all the admissions of that caller at that agent. */
  caller: string;
  body: string;
}

export interface Changes {
  totals: Map<string, string>;
  /** None repeats an id. */
  admissions: Admission[];
  approvals: ApprovalChange[];
}

/** Rows outlive their expiry by this much, for replicas whose clocks differ. */
export const SWEEP_GRACE_S = 300;

/** The live state. Every method fails with Unavailable when the store cannot be used. */
export interface Store {
  /** The revocations, with every one that has been answered anywhere. It makes no round trip. */
  revocations(): RevocationView;

  /**
   * One atomic, durable step: marks `proofs` as used, locks `accounts`, and writes what `work` returns.
   * No list repeats an id. `approvalRoots` are among `accounts`.
   */
  transact(
    proofs: readonly Expiring[],
    accounts: readonly Expiring[],
    approvalRoots: readonly string[],
    work: (locked: LockedState) => Changes,
  ): Promise<void>;

  approval(id: string): Promise<Required<ApprovalChange> | undefined>;

  /** Those that expire after `time`, oldest first. */
  pendingApprovals(time: number): Promise<ApprovalState[]>;

  /** The body of one admission, if the store has it. */
  admission(id: string): Promise<string | undefined>;

  /** The bodies of a caller's latest admissions, newest first. */
  admissionsOf(caller: string, limit: number): Promise<string[]>;

  /** Resolves once no worker or replica can decide without it. False if its client already has `quota` in force. */
  revoke(revocation: Revocation, quota?: number): Promise<boolean>;

  /** False if no such revocation is in force. */
  lift(id: string): Promise<boolean>;

  /** Whether it has ever had this revocation, in force or lifted. */
  hasHad(id: string): Promise<boolean>;

  /** Adds those of `revocations` that it has never had, all or nothing. Returns how many that was. */
  restore(revocations: readonly PastRevocation[]): Promise<number>;

  /** The latest that any clock at hand says it is, in Unix seconds. */
  latestTime(): number;

  /** Removes the rows that expired before `time`, if a second clock agrees. */
  sweep(time: number): Promise<void>;

  close(): Promise<void>;
}

export interface PastRevocation {
  id: string;
  client: string;
  /** The revocation as JSON, or null once it is lifted. */
  body: string | null;
}

export const LOSS_REMEDY =
  "restore it from a backup, or accept the loss of its revocations and budget totals with hopgate store reset --yes";

export function reachingPostgres<T>(work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    throw error instanceof InputError
      ? error
      : new Unavailable(`The PostgreSQL store cannot be opened: ${messageOf(error)}`);
  });
}
