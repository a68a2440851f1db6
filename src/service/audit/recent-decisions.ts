import type { DecisionRecord } from "./format.js";

/** Half a second's worth. */
const MAX_DECISIONS = 8192;
const MAX_RECORD_LENGTH = 4096;

/** What a decision is searched and counted by. */
export type DecisionSummary = Pick<
  DecisionRecord,
  "time" | "allow" | "enforced" | "reasons" | "warnings" | "principal" | "agents" | "chain" | "trace_id"
> & { task: { id?: string } };

/** Spares whoever indexes the open file from parsing what was just written, which would be half of its work. */
export class RecentDecisions {
  #file = "";
  readonly #byOffset = new Map<number, DecisionSummary>();

  add(file: string, offset: number, recordLength: number, summary: DecisionSummary): void {
    if (file !== this.#file) this.#byOffset.clear();
    this.#file = file;
    if (recordLength <= MAX_RECORD_LENGTH && this.#byOffset.size < MAX_DECISIONS) this.#byOffset.set(offset, summary);
  }

  /** Undefined if it is not kept, and must be read from the file. */
  take(file: string, offset: number): DecisionSummary | undefined {
    const summary = file === this.#file ? this.#byOffset.get(offset) : undefined;
    if (summary) this.#byOffset.delete(offset);
    return summary;
  }
}
