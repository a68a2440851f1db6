import type { Revocation } from "../api/types.js";
import type { RevocationView } from "./revocation-view.js";

/** A row that is kept until nothing can refer to it. */
export interface Expiring {
  id: string;
  expiresAt: number;
}

export interface Holdings {
  /** The proofs, among those given, that had been used before. */
  usedProofs: Set<string>;
  /** The running total of each account given, as an exact decimal. */
  totals: Map<string, string>;
}

/** Rows outlive their expiry by this much, for replicas whose clocks differ. */
export const SWEEP_GRACE_S = 300;

/** The live state. Every method fails with Unavailable when the store cannot be used. */
export interface Store {
  /** The revocations, with every one that has been answered anywhere. It makes no round trip. */
  revocations(): RevocationView;

  /**
   * One atomic, durable step: marks `proofs` as used, locks `accounts`, and writes the totals that `work` returns.
   * Neither list repeats an id.
   */
  transact(
    proofs: readonly Expiring[],
    accounts: readonly Expiring[],
    work: (holdings: Holdings) => Map<string, string>,
  ): Promise<void>;

  /** Resolves once no worker or replica can decide without it. False if its client already has `quota` in force. */
  revoke(revocation: Revocation, quota?: number): Promise<boolean>;

  /** False if no such revocation is in force. */
  lift(id: string): Promise<boolean>;

  /** Removes the proofs and totals that expired before `time`. */
  sweep(time: number): Promise<void>;

  close(): Promise<void>;
}

/** Every change to the revocations has a version, so a view reads only what is new to it. */
export interface RevocationRow {
  version: number;
  id: string;
  /** The revocation as JSON, or null once it is lifted. */
  body: string | null;
}
