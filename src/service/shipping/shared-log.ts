import { stat } from "node:fs/promises";
import pg from "pg";
import { Unavailable } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import type { LogFile } from "../audit/format.js";
import type { Block } from "../audit/lines.js";
import { RecentDecisions } from "../audit/recent-decisions.js";
import { Tallies, type Tally } from "../audit/tally.js";
import { connectionOptions } from "../state/postgres-schema.js";
import { compress, indexBlocks } from "./blocks.js";
import type { Destination } from "./shipper.js";

const QUERY_TIMEOUT_MS = 30_000;
const DAY_S = 86_400;

/** It changes no row unless the database has exactly what comes before, so nothing is kept or counted twice. */
const ADVANCE = `INSERT INTO hopgate_log_files AS files SELECT $1, $3, $4
  WHERE $2::bigint = 0 OR EXISTS (SELECT 1 FROM hopgate_log_files WHERE name = $1)
  ON CONFLICT (name) DO UPDATE SET size = $3, written_at = $4 WHERE files.size = $2`;
const ADD_BLOCK = "INSERT INTO hopgate_log_blocks VALUES ($1, $2, $3, $4, $5, $6)";
const READ_TALLIES = "SELECT minute, counts FROM hopgate_log_tallies WHERE file = $1 AND minute = ANY ($2)";
const WRITE_TALLY = `INSERT INTO hopgate_log_tallies VALUES ($1, $2, $3, clock_timestamp())
  ON CONFLICT (minute, file) DO UPDATE SET counts = $3, changed_at = clock_timestamp()`;
/** Its blocks go with it. A decision's tokens may be in any earlier block, so only whole files go. */
const SWEEP_FILE = `DELETE FROM hopgate_log_files WHERE name IN (SELECT name FROM hopgate_log_files
  WHERE written_at < least($1, extract(epoch FROM statement_timestamp())::float8) - $2 LIMIT 1 FOR UPDATE SKIP LOCKED)`;

export interface TallyRow {
  minute: number;
  counts: string;
}

export const entriesOf = ({ counts }: TallyRow): ReturnType<Tally["entries"]> =>
  JSON.parse(counts) as ReturnType<Tally["entries"]>;

const finiteOrNull = (time: number): number | null => (Number.isFinite(time) ? time : null);

/** Every replica's log files, in PostgreSQL. It has connections of its own, so that it holds up no budget. */
export class SharedLog implements Destination {
  readonly name = "store";
  readonly chunkBytes = 4 << 20;
  readonly recent = new RecentDecisions();

  private constructor(private readonly pool: pg.Pool) {
    pool.on("error", () => undefined).on("connect", (client) => client.on("error", () => undefined));
  }

  static async open(url: string): Promise<SharedLog> {
    const options = { ...(await connectionOptions(url)), query_timeout: QUERY_TIMEOUT_MS };
    return new SharedLog(new pg.Pool({ ...options, max: 3, pipeline: true, allowExitOnIdle: true }));
  }

  async query<Row extends object>(text: string, values: unknown[] = []): Promise<Row[]> {
    try {
      return (await this.pool.query<Row>(text, values)).rows;
    } catch (cause) {
      throw new Unavailable("The store cannot be reached, and it has the log of all replicas", { cause });
    }
  }

  async received(files: readonly LogFile[]): Promise<Map<string, number>> {
    const query = "SELECT name, size::float8 FROM hopgate_log_files WHERE name = ANY ($1)";
    const rows = await this.query<{ name: string; size: number }>(query, [files.map(({ name }) => name)]);
    return new Map(rows.map(({ name, size }) => [name, size]));
  }

  async deliver({ name, path }: LogFile, whole: Block): Promise<void> {
    const tallies = new Tallies();
    const rows: unknown[][] = [];
    const blocks = indexBlocks(whole, tallies, (offset) => this.recent.take(name, offset));
    for (const { offset, firstTime, lastTime, terms, bytes } of blocks)
      rows.push([
        name,
        offset,
        finiteOrNull(firstTime),
        finiteOrNull(lastTime),
        `{${[...terms].join()}}`,
        await compress(bytes),
      ]);
    tallies.dropOld();
    const writtenAt = (await stat(path)).mtimeMs / 1000;
    const client = await this.pool.connect();
    try {
      const [, advanced, earlier] = await Promise.all([
        client.query("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 10000"),
        client.query(ADVANCE, [name, whole.offset, whole.offset + whole.bytes.length, writtenAt]),
        client.query<TallyRow>(READ_TALLIES, [name, [...tallies.keys()]]),
      ]);
      if (advanced.rowCount !== 1) throw new Error(`the store has another part of ${name} than was sent to it`);
      for (const row of earlier.rows) tallies.at(row.minute).merge(entriesOf(row));
      // If a write fails, the COMMIT behind it rolls back, and the write's error is the one thrown.
      await Promise.all([
        ...rows.map((values) => client.query({ name: "add_block", text: ADD_BLOCK }, values)),
        ...[...tallies].map(([minute, tally]) =>
          client.query(WRITE_TALLY, [minute, name, JSON.stringify(tally.entries())]),
        ),
        client.query("COMMIT"),
      ]);
      client.release();
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  /** The second clock is the database's. */
  async sweep(retentionDays: number | undefined): Promise<void> {
    await this.query("DELETE FROM hopgate_log_tallies WHERE minute < $1", [Tallies.firstMinute]);
    if (retentionDays === undefined) return;
    while ((await this.query(`${SWEEP_FILE} RETURNING name`, [now(), retentionDays * DAY_S])).length > 0);
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}
