import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import type { Revocation } from "../../core/api/types.js";
import { Unavailable } from "../../core/base/errors.js";
import type { Logger } from "../../core/runtime/logger.js";
import { LEASE_MS, RevocationFollower } from "./postgres-follower.js";
import { CHANNEL, connectionOptions, insertMissing, SESSION_SETTINGS } from "./postgres-schema.js";
import type { RevocationView } from "./revocation-view.js";
import {
  SWEEP_GRACE_S,
  type ApprovalChange,
  type ApprovalState,
  type Changes,
  type Expiring,
  type LockedState,
  type PastRevocation,
  type Store,
} from "./store.js";

const SWEEP_BATCH = 5000;
/** Longer than a lease, for clocks that run at different rates. */
const OUTWAIT_MS = LEASE_MS + 100;

// Rows are locked in the order of their ids, proofs first, so that two batches cannot deadlock.
const USE_PROOFS = `INSERT INTO hopgate_proofs SELECT * FROM unnest($1::text[], $2::float8[]) AS given (id, expires_at)
  ORDER BY id COLLATE "C" ON CONFLICT DO NOTHING RETURNING id`;
const LOCK_TOTALS = `INSERT INTO hopgate_totals SELECT id, '0', expires_at FROM unnest($1::text[], $2::float8[]) AS given (id, expires_at)
  ORDER BY id COLLATE "C" ON CONFLICT (id) DO UPDATE SET spent = hopgate_totals.spent RETURNING id, spent`;
const WRITE_TOTALS = `UPDATE hopgate_totals SET spent = given.spent FROM unnest($1::text[], $2::text[]) AS given (id, spent)
  WHERE hopgate_totals.id = given.id AND hopgate_totals.id = ANY ($1)`;
/** Locking an account makes its row, and one that is then not written must not stay: a denied request can name any. */
const DROP_UNUSED = `DELETE FROM hopgate_totals WHERE id = ANY ($1)`;
const ADMIT = `INSERT INTO hopgate_admissions (id, expires_at, caller, body)
  SELECT * FROM unnest($1::text[], $2::float8[], $3::text[], $4::text[]) AS given (id, expires_at, caller, body)
  ORDER BY id COLLATE "C" ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, body = excluded.body`;

const LIVE_APPROVALS = `SELECT state FROM hopgate_approvals WHERE root = ANY ($1) AND status != 'used'`;
const WRITE_APPROVALS = `INSERT INTO hopgate_approvals SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::float8[], $6::text[])
  ON CONFLICT (id) DO UPDATE SET status = excluded.status, state = excluded.state`;

type Row = Record<"id" | "spent" | "state", string>;

const toApproval = ({ state }: Pick<Row, "state">): ApprovalState => JSON.parse(state) as ApprovalState;

const approvalColumnsOf = (changes: readonly ApprovalChange[]): unknown[][] => [
  ...(["id", "root", "status"] as const).map((name) => changes.map(({ state }) => state[name])),
  changes.map(({ state }) => JSON.stringify(state)),
  changes.map(({ state }) => state.expires_at),
  changes.map(({ shown = "" }) => shown),
];

const columnsOf = (rows: readonly Expiring[]): [string[], number[]] => [
  rows.map(({ id }) => id),
  rows.map(({ expiresAt }) => expiresAt),
];

/** The store that replicas share. */
export class PostgresStore implements Store {
  readonly #pool: pg.Pool;
  readonly #prepared = new WeakSet<pg.PoolClient>();

  private constructor(
    options: pg.ClientConfig,
    private readonly id: string,
    private readonly follower: RevocationFollower,
  ) {
    this.#pool = new pg.Pool({ ...options, max: 5, pipeline: true });
    // A connection that breaks while idle is dropped from the pool; the next use makes another.
    this.#pool.on("error", () => undefined).on("connect", (client) => client.on("error", () => undefined));
  }

  static async open(url: string, id: string, logger: Pick<Logger, "warn" | "info">): Promise<PostgresStore> {
    const options = await connectionOptions(url);
    const follower = new RevocationFollower(options, id, logger);
    await follower.start();
    return new PostgresStore(options, id, follower);
  }

  revocations(): RevocationView {
    return this.follower.view();
  }

  /** Two round trips: statements that do not wait for each other's results are sent together. */
  transact(
    proofs: readonly Expiring[],
    accounts: readonly Expiring[],
    approvalRoots: readonly string[],
    work: (locked: LockedState) => Changes,
  ): Promise<void> {
    return this.#use(async (client) => {
      const ask = async (name: string, text: string, values: unknown[][]): Promise<Row[]> => {
        return values[0]?.length ? (await client.query<Row>({ name, text }, values)).rows : [];
      };
      const [, unused, totals, live] = await Promise.all([
        client.query("BEGIN"),
        ask("use_proofs", USE_PROOFS, columnsOf(proofs)),
        ask("lock_totals", LOCK_TOTALS, columnsOf(accounts)),
        // A statement of its own, so that it sees what was committed while it waited for those locks.
        ask("live_approvals", LIVE_APPROVALS, [[...approvalRoots]]),
      ]);
      const usedProofs = new Set(proofs.map(({ id }) => id));
      for (const { id } of unused) usedProofs.delete(id);
      const {
        totals: changed,
        admissions,
        approvals,
      } = work({
        approvals: live.map(toApproval),
        usedProofs,
        totals: new Map(totals.map(({ id, spent }) => [id, spent])),
      });
      // If the write fails, the COMMIT behind it rolls back, and the write's error is the one thrown.
      await Promise.all([
        ask("write_totals", WRITE_TOTALS, [[...changed.keys()], [...changed.values()]]),
        ask("drop_unused", DROP_UNUSED, [
          totals.filter(({ id, spent }) => spent === "0" && !changed.has(id)).map(({ id }) => id),
        ]),
        ask("admit", ADMIT, [
          ...columnsOf(admissions),
          admissions.map(({ caller }) => caller),
          admissions.map(({ body }) => body),
        ]),
        ask("write_approvals", WRITE_APPROVALS, approvalColumnsOf(approvals)),
        client.query("COMMIT"),
      ]);
    });
  }

  async approval(id: string): Promise<Required<ApprovalChange> | undefined> {
    const query = "SELECT state, shown FROM hopgate_approvals WHERE id = $1";
    const [row] = (await this.#use((client) => client.query<{ state: string; shown: string }>(query, [id]))).rows;
    return row && { state: toApproval(row), shown: row.shown };
  }

  async pendingApprovals(time: number): Promise<ApprovalState[]> {
    const query =
      "SELECT state FROM hopgate_approvals WHERE expires_at > $1 AND status = 'pending' ORDER BY expires_at";
    return (await this.#use((client) => client.query<{ state: string }>(query, [time]))).rows.map(toApproval);
  }

  async admission(id: string): Promise<string | undefined> {
    return (await this.#bodies("SELECT body FROM hopgate_admissions WHERE id = $1", [id]))[0];
  }

  admissionsOf(caller: string, limit: number): Promise<string[]> {
    return this.#bodies("SELECT body FROM hopgate_admissions WHERE caller = $1 ORDER BY expires_at DESC LIMIT $2", [
      caller,
      limit,
    ]);
  }

  revoke(revocation: Revocation, quota?: number): Promise<boolean> {
    return this.#changeRevocations(async (client, version) => {
      const { rowCount } = await client.query(
        `INSERT INTO hopgate_revocations SELECT $1, $2, $3, $4
         WHERE $5::bigint IS NULL OR (SELECT count(*) FROM hopgate_revocations WHERE client = $3 AND body IS NOT NULL) < $5`,
        [revocation.id, version, revocation.client, JSON.stringify(revocation), quota],
      );
      return rowCount === 1;
    });
  }

  lift(id: string): Promise<boolean> {
    return this.#changeRevocations(async (client, version) => {
      return (
        (
          await client.query(
            "UPDATE hopgate_revocations SET version = $2, body = NULL WHERE id = $1 AND body IS NOT NULL",
            [id, version],
          )
        ).rowCount === 1
      );
    });
  }

  async hasHad(id: string): Promise<boolean> {
    const { rowCount } = await this.#use((client) =>
      client.query("SELECT 1 FROM hopgate_revocations WHERE id = $1", [id]),
    );
    return rowCount === 1;
  }

  async restore(revocations: readonly PastRevocation[]): Promise<number> {
    const [count, version] = await this.#use(async (client) => {
      await client.query("BEGIN");
      const added = await insertMissing(client, revocations);
      const { rows } = await client.query<{ version: number }>(
        "SELECT revocations_version::float8 AS version FROM hopgate_meta",
      );
      await client.query("COMMIT");
      return [added, rows[0]?.version as number];
    });
    await this.#awaitReplicas(version);
    return count;
  }

  latestTime(): number {
    return this.follower.clock.now();
  }

  /** The second clock is the database's. */
  async sweep(time: number): Promise<void> {
    const expired = `expires_at < least($1, extract(epoch FROM statement_timestamp())::float8 - ${SWEEP_GRACE_S})`;
    for (const table of ["hopgate_proofs", "hopgate_totals", "hopgate_admissions", "hopgate_approvals"]) {
      const statement = `DELETE FROM ${table} WHERE id IN (SELECT id FROM ${table} WHERE ${expired} LIMIT ${SWEEP_BATCH} FOR UPDATE SKIP LOCKED)`;
      while ((await this.#use((client) => client.query(statement, [time]))).rowCount === SWEEP_BATCH) await sleep(5);
    }
    await this.#use((client) =>
      client.query("DELETE FROM hopgate_replicas WHERE heard_at < clock_timestamp() - interval '1 minute'"),
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.follower.stop(), this.#pool.end()]);
  }

  async #bodies(query: string, values: unknown[]): Promise<string[]> {
    const { rows } = await this.#use((client) => client.query<{ body: string }>(query, values));
    return rows.map(({ body }) => body);
  }

  /** The lock on the counter makes versions commit in order, so a reader that has seen one has seen all before it. */
  async #changeRevocations(change: (client: pg.PoolClient, version: number) => Promise<boolean>): Promise<boolean> {
    const version = await this.#use(async (client) => {
      await client.query("BEGIN");
      const { rows } = await client.query<{ next: number }>(
        "UPDATE hopgate_meta SET revocations_version = revocations_version + 1 WHERE store_id = $1 RETURNING revocations_version::float8 AS next",
        [this.id],
      );
      const next = rows[0]?.next;
      if (next === undefined) throw new Error("it is not the store that this service started with");
      const changed = await change(client, next);
      await client.query(changed ? `NOTIFY ${CHANNEL}; COMMIT` : "ROLLBACK");
      return changed ? next : undefined;
    });
    if (version !== undefined) await this.#awaitReplicas(version);
    return version !== undefined;
  }

  /** Until every replica has seen `version`, or its lease has run out. The wait is timed here, so it holds with the database down. */
  async #awaitReplicas(version: number): Promise<void> {
    const outwaited = sleep(OUTWAIT_MS, true, { ref: false });
    const lagging =
      "SELECT 1 FROM hopgate_replicas WHERE seen < $1 AND heard_at > clock_timestamp() - interval '5 seconds' LIMIT 1";
    for (let pause = 1; ; pause = Math.min(2 * pause, 50)) {
      const allSeen = sleep(pause)
        .then(() => this.#use((client) => client.query(lagging, [version])))
        .then(
          ({ rowCount }) => rowCount === 0,
          () => false,
        );
      if (await Promise.race([allSeen, outwaited])) return;
    }
  }

  /** After any error the connection is closed, which also rolls back. */
  async #use<T>(work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    this.follower.refuseIfLost();
    let client: pg.PoolClient | undefined;
    try {
      client = await this.#pool.connect();
      if (!this.#prepared.has(client)) await client.query(SESSION_SETTINGS);
      this.#prepared.add(client);
      const result = await work(client);
      client.release();
      return result;
    } catch (cause) {
      client?.release(true);
      throw new Unavailable("The store cannot be reached or written", { cause });
    }
  }
}
