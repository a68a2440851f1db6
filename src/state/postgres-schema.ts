import pg from "pg";
import { InputError } from "../common/errors.js";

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
];

/** "hopgate" in ASCII. */
const MIGRATION_LOCK = "29396026043561061";

const TIMEOUT_MS = 2000;

export function connectionOptions(url: string): pg.PoolConfig {
  return {
    connectionString: url,
    application_name: "hopgate",
    connectionTimeoutMillis: TIMEOUT_MS,
    query_timeout: TIMEOUT_MS,
    keepAlive: true,
  };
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

/** Connects with no time limit on statements, and brings the schema up to date. The lock lets replicas start at once. */
export async function connectAndMigrate(url: string): Promise<pg.Client> {
  const client = new pg.Client({ ...connectionOptions(url), query_timeout: undefined });
  client.on("error", () => undefined);
  try {
    await client.connect();
    await client.query(
      `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 10000; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`,
    );
    const exists = (
      await client.query(
        "SELECT 1 FROM pg_tables WHERE tablename = 'hopgate_meta' AND schemaname = ANY (current_schemas(false))",
      )
    ).rowCount;
    const applied = exists
      ? ((await client.query<{ schema_version: number }>("SELECT schema_version FROM hopgate_meta")).rows[0]
          ?.schema_version ?? 0)
      : 0;
    if (applied > MIGRATIONS.length)
      throw new InputError("the PostgreSQL store was written by a later version of hopgate; upgrade this one");
    for (const migration of MIGRATIONS.slice(applied)) await client.query(migration);
    if (applied < MIGRATIONS.length)
      await client.query("UPDATE hopgate_meta SET schema_version = $1", [MIGRATIONS.length]);
    await client.query("COMMIT");
    return client;
  } catch (error) {
    await client.end();
    throw error;
  }
}
