import type { ExplainedDecision, LoggedDecision } from "../../core/api/types.js";
import { toChain, type Chain } from "../../core/chain/chain.js";
import { toHop, type Token } from "../../core/chain/token.js";
import type { Settings } from "../../core/policy/settings.js";
import type { DecisionRecord, TokenRecord } from "./format.js";
import type { Masker } from "./mask.js";
import type { Tallies } from "./tally.js";

// How the log is read, wherever it is kept. An id and a cursor mean nothing outside the reader that gave them.

export interface Filters {
  since?: string;
  until?: string;
  principal?: string;
  agent?: string;
  task?: string;
  code?: string;
  warning?: string;
  root?: string;
  trace?: string;
  decision?: "allow" | "deny" | "observed";
  /** The id of a token of the chain. */
  token?: string;
}

export interface Search extends Filters {
  limit?: number;
  cursor?: string;
}

/** A page ends early once it has this much. */
export const MAX_PAGE_BYTES = 16 << 20;
export const DEFAULT_PAGE_SIZE = 50;

export interface Page {
  decisions: LoggedDecision[];
  next?: string;
}

export interface Scan {
  signal?: AbortSignal;
  onProgress?: (bytes: number) => void;
}

export interface LoggedToken {
  record: TokenRecord;
  token: Token;
}

export interface StoredDecision {
  record: DecisionRecord;
  /** Root first. None if the chain did not verify. */
  tokens(): LoggedToken[];
}

/** What the API asks of the log. */
export interface Records {
  find(id: string): Promise<StoredDecision | undefined>;
  /** One page, newest first. */
  search(search: Search, scan?: Scan): Promise<Page>;
  /** The counts of the last day. */
  tallies(): Promise<Tallies>;
}

export interface LogReader extends Records {
  /** Every match, newest first. */
  matching(filters: Filters, scan?: Scan): AsyncIterable<StoredDecision>;
  /** Every decision, each worker's in order, with the settings that it was judged under. They come many at a time. */
  history(scan?: Scan): AsyncIterable<{ settings: Settings; decisions: StoredDecision[] }>;
}

/** A record as the API shows it: without what only the file needs. Version 1 did not write `root`. */
export function toLogged(record: DecisionRecord): LoggedDecision {
  return { ...record, root: record.chain[0], type: undefined, chain_at: undefined, hash: undefined } as LoggedDecision;
}

export function explain(decision: StoredDecision, masker: Masker): ExplainedDecision {
  return { ...toLogged(decision.record), hops: decision.tokens().map(({ token }) => masker.maskHop(toHop(token))) };
}

/** Undefined if the decision's chain did not verify. */
export function chainOf(tokens: readonly LoggedToken[]): Chain | undefined {
  const [root] = tokens;
  return (
    root &&
    toChain(
      tokens.map(({ token }) => token),
      root.record.profile,
    )
  );
}
