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

export interface LockedState {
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
}

/** Rows outlive their expiry by this much, for replicas whose clocks differ. */
export const SWEEP_GRACE_S = 300;

/** The live state. Every method fails with Unavailable when the store cannot be used. */
export interface Store {
  /** The revocations, with every one that has been answered anywhere. It makes no round trip. */
  revocations(): RevocationView;

  /**
   * One atomic, durable step: marks `proofs` as used, locks `accounts`, and writes what `work` returns.
   * Neither list repeats an id.
   */
  transact(
    proofs: readonly Expiring[],
    accounts: readonly Expiring[],
    work: (locked: LockedState) => Changes,
  ): Promise<void>;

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
