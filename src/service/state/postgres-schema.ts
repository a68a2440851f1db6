import pg from "pg";
import { isLoopback } from "../../core/base/download.js";
import { InputError, messageOf } from "../../core/base/errors.js";
import type { Logger } from "../../core/runtime/logger.js";
import type { PastRevocation } from "./store.js";

/** A release only appends to this list. `hopgate_meta.schema_version` is the number that have been applied. */
const MIGRATIONS = [
  `CREATE TABLE hopgate_meta (schema_version integer NOT NULL, revocations_version bigint NOT NULL);
   INSERT INTO hopgate_meta VALUES (0, 0);
   CREATE TABLE hopgate_revocations (id text PRIMARY KEY, version bigint NOT NULL UNIQUE, client text NOT NULL, body text);
   CREATE INDEX ON hopgate_revocations (client) WHERE body IS NOT NULL;
   CREATE TABLE hopgate_replicas (id text PRIMARY KEY, seen bigint NOT NULL, heard_at timestamptz NOT NULL);
   CREATE TABLE hopgate_proofs (id text COLLATE "C" PRIMARY KEY, expires_at double precision NOT NULL);
   CREATE INDEX ON hopgate_proofs (expires_at);
   CREATE TABLE hopgate_totals (id text COLLATE "C" PRIMARY KEY, spent text NOT NULL, expires_at double precision NOT NULL);
   CREATE INDEX ON hopgate_totals (expires_at);`,
  // Under logical replication, a table with no primary key cannot be updated.
  `ALTER TABLE hopgate_meta ADD only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row), ADD store_id text;
   CREATE TABLE hopgate_admissions (id text COLLATE "C" PRIMARY KEY, caller text COLLATE "C" NOT NULL, body text NOT NULL, expires_at double precision NOT NULL);
   CREATE INDEX ON hopgate_admissions (caller, expires_at);
   CREATE INDEX ON hopgate_admissions (expires_at);
   CREATE TABLE hopgate_approvals (id text COLLATE "C" PRIMARY KEY, root text COLLATE "C" NOT NULL, status text NOT NULL, state text NOT NULL, expires_at double precision NOT NULL, shown text NOT NULL);
   CREATE INDEX ON hopgate_approvals (root, status);
   CREATE INDEX ON hopgate_approvals (expires_at);
   CREATE TABLE hopgate_log_files (name text COLLATE "C" PRIMARY KEY, size bigint NOT NULL, written_at double precision NOT NULL);
   CREATE TABLE hopgate_log_blocks (file text COLLATE "C" REFERENCES hopgate_log_files ON DELETE CASCADE, start bigint, first_time double precision, last_time double precision, terms integer[] NOT NULL, body bytea NOT NULL, PRIMARY KEY (file, start));
   ALTER TABLE hopgate_log_blocks ALTER terms SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;
   CREATE INDEX ON hopgate_log_blocks (last_time, file, start);
   CREATE INDEX ON hopgate_log_blocks USING gin (terms);
   CREATE TABLE hopgate_log_tallies (minute integer, file text COLLATE "C" REFERENCES hopgate_log_files ON DELETE CASCADE, counts text NOT NULL, changed_at timestamptz NOT NULL, PRIMARY KEY (minute, file));
   CREATE INDEX ON hopgate_log_tallies (file);
   CREATE INDEX ON hopgate_log_tallies (changed_at);`,
];

/** "hopgate" in ASCII. */
const MIGRATION_LOCK = "29396026043561061";

const TIMEOUT_MS = 2000;
const RESTORE_BATCH = 5000;

/** Whoever adds a revocation holds this until it commits. */
const LOCK_COUNTER = "SELECT 1 FROM hopgate_meta FOR UPDATE";

export const CHANNEL = "hopgate_revocations";

/** True of a store whose revocations have been deleted from under its counter. */
export const REVOCATIONS_GONE = "revocations_version > (SELECT coalesce(max(version), 0) FROM hopgate_revocations)";

/**
 * Where the URL has no sslmode, `pg` would connect in clear. This does as libpq does, and uses TLS if the server has
 * it. The choice then holds for every later connection, so none of them can be talked down.
 */
export async function connectionOptions(url: string, logger?: Pick<Logger, "warn">): Promise<pg.ClientConfig> {
  const options = {
    connectionString: url,
    application_name: "hopgate",
    connectionTimeoutMillis: TIMEOUT_MS,
    query_timeout: TIMEOUT_MS,
    keepAlive: true,
  };
  if (process.env.PGSSLMODE) return options;
  // What the URL says comes before this.
  const encrypted = { ...options, ssl: { rejectUnauthorized: false } };
  const probe = new pg.Client(encrypted).on("error", () => undefined);
  try {
    await probe.connect();
    return encrypted;
  } catch (error) {
    if (!messageOf(error).includes("does not support SSL")) throw error;
    if (!probe.host.startsWith("/") && probe.host !== "::1" && !isLoopback({ hostname: probe.host }))
      logger?.warn("the PostgreSQL server has no TLS, so the store crosses the network in clear");
    return options;
  } finally {
    await probe.end();
  }
}

/**
 * Whatever the server's defaults: each statement must see what committed before it, a commit must be on disk, and a
 * replica that stalls inside a transaction must lose its locks.
 */
export const SESSION_SETTINGS = `
  SET default_transaction_isolation = 'read committed';
  SET idle_in_transaction_session_timeout = ${TIMEOUT_MS};
  SET lock_timeout = ${TIMEOUT_MS};
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

/** What a database held before it was migrated. A store of 0.1.0 has no id. */
export type Found = "nothing" | "emptied" | { id: string | undefined };

/**
 * Brings the schema up to date and runs `work`, in one transaction with no time limit: if `work` throws, the database
 * is as it was. The store takes the id that `work` returns. The lock lets replicas start at once.
 */
export async function migratePostgres(
  options: pg.ClientConfig,
  work: (found: Found, client: pg.Client) => Promise<string>,
): Promise<string> {
  const client = new pg.Client({ ...options, query_timeout: undefined }).on("error", () => undefined);
  try {
    await client.connect();
    await client.query(
      `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 10000; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`,
    );
    const { applied, hadRow } = await readVersion(client);
    if (applied > MIGRATIONS.length)
      throw new InputError("the PostgreSQL store was written by a later version of hopgate; upgrade this one");
    if (applied > 0 && !hadRow) await client.query("INSERT INTO hopgate_meta VALUES ($1, 0)", [applied]);
    for (const migration of MIGRATIONS.slice(applied)) await client.query(migration);

    // A statement that waited for the lock would see a revocation's counter but not its row, and take that for a loss.
    await client.query(LOCK_COUNTER);
    const { rows } = await client.query<{ id: string | null; gone: boolean }>(
      `SELECT store_id AS id, ${REVOCATIONS_GONE} AS gone FROM hopgate_meta`,
    );
    const [{ id: foundId, gone }] = rows as [(typeof rows)[number]];
    const earlierStore = !hadRow || gone ? "emptied" : { id: foundId ?? undefined };
    const id = await work(applied === 0 ? "nothing" : earlierStore, client);
    await client.query(
      "UPDATE hopgate_meta SET schema_version = $1, store_id = $2, revocations_version = (SELECT coalesce(max(version), 0) FROM hopgate_revocations)",
      [MIGRATIONS.length, id],
    );
    await client.query("COMMIT");
    return id;
  } finally {
    await client.end();
  }
}

async function readVersion(client: pg.Client): Promise<{ applied: number; hadRow: boolean }> {
  const { rowCount: exists } = await client.query(
    "SELECT 1 FROM pg_tables WHERE tablename = 'hopgate_meta' AND schemaname = ANY (current_schemas(false))",
  );
  if (!exists) return { applied: 0, hadRow: false };
  const { rows, fields } = await client.query<{ schema_version: number }>("SELECT * FROM hopgate_meta");
  if (rows[0]) return { applied: rows[0].schema_version, hadRow: true };
  // The tables were truncated, and only their shape tells the version.
  return { applied: fields.some(({ name }) => name === "store_id") ? 2 : 1, hadRow: false };
}

/** Adds the revocations that the store has never had, inside the caller's transaction. Returns how many that was. */
export async function insertMissing(client: pg.ClientBase, revocations: readonly PastRevocation[]): Promise<number> {
  await client.query(LOCK_COUNTER);
  let added = 0;
  for (let start = 0; start < revocations.length; start += RESTORE_BATCH) {
    const batch = revocations.slice(start, start + RESTORE_BATCH);
    const { rowCount } = await client.query(
      `INSERT INTO hopgate_revocations SELECT id, (SELECT revocations_version FROM hopgate_meta) + position, client, body
       FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY AS given (id, client, body, position) ON CONFLICT (id) DO NOTHING`,
      [batch.map(({ id }) => id), batch.map((revocation) => revocation.client), batch.map(({ body }) => body)],
    );
    added += rowCount ?? 0;
    await client.query(
      `UPDATE hopgate_meta SET revocations_version = (SELECT max(version) FROM hopgate_revocations); NOTIFY ${CHANNEL}`,
    );
  }
  return added;
}
