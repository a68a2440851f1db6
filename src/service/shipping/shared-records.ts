import pLimit from "p-limit";
import type { LoggedDecision } from "../../core/api/types.js";
import { badCursor } from "../../core/base/errors.js";
import { decisionsIn, matcherOf, type FoundLine, type Matcher } from "../audit/filters.js";
import { locateDecision, type DecisionRecord } from "../audit/format.js";
import { linesOf, type Line } from "../audit/lines.js";
import { parseRecord, tokensAt, toLoggedToken } from "../audit/read.js";
import {
  DEFAULT_PAGE_SIZE,
  MAX_PAGE_BYTES,
  toLogged,
  type Page,
  type Records,
  type Scan,
  type Search,
  type StoredDecision,
} from "../audit/reader.js";
import { Tallies } from "../audit/tally.js";
import { BLOCK_SPAN_S, decompress } from "./blocks.js";
import { entriesOf, type SharedLog, type TallyRow } from "./shared-log.js";
import { termsOf } from "./terms.js";

const FIRST_BLOCKS = 4;
const MOST_BLOCKS = 64;

const BLOCK_AT =
  "SELECT start::float8, body FROM hopgate_log_blocks WHERE file = $1 AND start <= $2 ORDER BY start DESC LIMIT 1";
const BLOCKS_BEFORE = `SELECT file, start::float8, last_time, body FROM hopgate_log_blocks AS block
  WHERE terms @> $1::integer[] AND last_time >= $2 AND first_time <= $3 AND (last_time, file, start) < ($4, $5, $6::bigint)
  ORDER BY last_time DESC, file DESC, block.start DESC LIMIT $7`;
/** A transaction may commit a while after it has written, so each look goes back over the last. */
const CHANGED_TALLIES = `SELECT minute, counts FROM hopgate_log_tallies WHERE minute IN
  (SELECT minute FROM hopgate_log_tallies WHERE changed_at > $1::timestamptz - interval '15 seconds')`;

interface BlockRow {
  file: string;
  start: number;
  last_time: number;
  body: Buffer;
}

type Place = Pick<DecisionRecord, "time" | "decision_id">;

const newestFirst = (a: Place, b: Place): number =>
  b.time - a.time || Number(b.decision_id > a.decision_id) - Number(b.decision_id < a.decision_id);

function readCursor(cursor: string): Place {
  const [, time, id] = /^(\d+(?:\.\d+)?)_(.+)$/.exec(cursor) ?? [];
  if (id === undefined || !locateDecision("", id)) throw badCursor();
  return { time: Number(time), decision_id: id };
}

/** Reads the log of all replicas. A cursor is a decision's time and id, so any replica can go on from it. */
export class SharedRecords implements Records {
  readonly #tallies = new Tallies();
  readonly #oneAtATime = pLimit(1);
  #talliedAt = new Date(0);

  constructor(
    private readonly shared: SharedLog,
    /** This replica's own files, which have what is not shipped yet. */
    private readonly own: Records,
    private readonly flush: () => Promise<void>,
  ) {}

  async find(id: string): Promise<StoredDecision | undefined> {
    const own = await this.own.find(id);
    const location = locateDecision("", id);
    if (own || !location) return own;
    const lines = new Map<number, Buffer>();
    const load = async (offset: number): Promise<void> => {
      if (lines.has(offset)) return;
      for (const line of await this.#blockAt(location.file.name, offset)) lines.set(line.offset, line.bytes);
    };
    await load(location.offset);
    const record = parseRecord(lines.get(location.offset));
    if (record?.type !== "decision" || record.decision_id !== id) return undefined;
    for (const offset of record.chain_at ?? []) await load(offset);
    const tokens = tokensAt(record, (offset) => toLoggedToken(lines.get(offset)));
    return { record, tokens: () => tokens };
  }

  async search({ limit = DEFAULT_PAGE_SIZE, cursor, ...filters }: Search, { signal }: Scan = {}): Promise<Page> {
    const matcher = matcherOf(filters);
    const after = cursor === undefined ? undefined : readCursor(cursor);
    await this.flush();
    const decisions: LoggedDecision[] = [];
    let bytes = 0;
    for await (const { record, size } of this.#matching(matcher, termsOf(filters), after, signal)) {
      const last = decisions.at(-1);
      if (last && (decisions.length === limit || bytes > MAX_PAGE_BYTES))
        return { decisions, next: `${last.time}_${last.decision_id}` };
      decisions.push(toLogged(record));
      bytes += size;
    }
    return { decisions };
  }

  tallies(): Promise<Tallies> {
    return this.#oneAtATime(async () => {
      await this.flush();
      const [clock] = await this.shared.query<{ time: Date }>("SELECT clock_timestamp() AS time");
      const rows = await this.shared.query<TallyRow>(CHANGED_TALLIES, [this.#talliedAt]);
      for (const { minute } of rows) this.#tallies.delete(minute);
      for (const row of rows) this.#tallies.at(row.minute).merge(entriesOf(row)).trim();
      this.#tallies.dropOld();
      this.#talliedAt = clock?.time ?? this.#talliedAt;
      return this.#tallies;
    });
  }

  /** Replicas' blocks overlap in time, so a decision is given only once every block that is left is older. */
  async *#matching(
    matcher: Matcher,
    terms: number[],
    after: Place | undefined,
    signal?: AbortSignal,
  ): AsyncGenerator<FoundLine> {
    const until = Math.min(matcher.until, after?.time ?? Infinity);
    const isWanted = ({ record }: FoundLine): boolean =>
      matcher.matches(record) && (!after || newestFirst(after, record) < 0);
    let before: unknown[] = [until + BLOCK_SPAN_S + 1, "", 0];
    const held: FoundLine[] = [];
    for (let count = FIRST_BLOCKS; ; count = Math.min(2 * count, MOST_BLOCKS)) {
      const rows = await this.shared.query<BlockRow>(BLOCKS_BEFORE, [terms, matcher.since, until, ...before, count]);
      for (const { file, start, last_time: lastTime, body } of rows) {
        signal?.throwIfAborted();
        while (held[0] && held[0].record.time > lastTime) yield held.shift() as FoundLine;
        held.push(...decisionsIn({ bytes: await decompress(body), offset: start }, matcher).filter(isWanted));
        held.sort((a, b) => newestFirst(a.record, b.record));
        before = [lastTime, file, start];
      }
      if (rows.length < count) return yield* held;
    }
  }

  async #blockAt(file: string, offset: number): Promise<Line[]> {
    const [row] = await this.shared.query<Pick<BlockRow, "start" | "body">>(BLOCK_AT, [file, offset]);
    return row ? linesOf({ bytes: await decompress(row.body), offset: row.start }) : [];
  }
}
