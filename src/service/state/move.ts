import type pg from "pg";
import { InputError } from "../../core/base/errors.js";
import { sqlitePath } from "./files.js";
import { CHANNEL, connectionOptions, migratePostgres } from "./postgres-schema.js";
import { rememberedStore, rememberStore } from "./remembered.js";
import { failedWith, RESULT_CODES, SqliteConnection } from "./sqlite-connection.js";
import { findEmbedded, migrateEmbedded } from "./sqlite-schema.js";
import { reachingPostgres } from "./store.js";

const BATCH = 5000;

export interface Moved {
  revocations: number;
  proofs: number;
  totals: number;
}

function* batchesOf(db: SqliteConnection, query: string): Generator<string> {
  let batch: unknown[] = [];
  for (const row of db.prepared(query).iterate()) {
    batch.push(row);
    if (batch.length < BATCH) continue;
    yield JSON.stringify(batch);
    batch = [];
  }
  yield JSON.stringify(batch);
}

/** Copies an embedded store into an unused PostgreSQL one, all or nothing. The embedded one keeps all that it has. */
export async function moveToPostgres(stateDir: string, url: string): Promise<{ id: string; moved: Moved }> {
  const found = findEmbedded(stateDir);
  const remembered = rememberedStore(stateDir);
  if (!found) throw new InputError(`there is no embedded store at ${sqlitePath(stateDir)}`);
  if (remembered && (remembered.kind !== "embedded" || remembered.id !== found.id))
    throw new InputError(
      `${sqlitePath(stateDir)} is not the store that this service used last, so it may be out of date`,
    );
  lockEmbedded(stateDir).close();
  const embeddedId = migrateEmbedded(stateDir);
  const db = lockEmbedded(stateDir);
  const moved = { revocations: 0, proofs: 0, totals: 0 };
  const copyAll = async (): Promise<string> =>
    migratePostgres(await connectionOptions(url), async (target, client) => {
      await client.query("LOCK hopgate_proofs, hopgate_totals IN EXCLUSIVE MODE");
      const used = await client.query(
        "SELECT 1 FROM hopgate_revocations UNION ALL SELECT 1 FROM hopgate_totals UNION ALL SELECT 1 FROM hopgate_proofs LIMIT 1",
      );
      if (used.rowCount) throw new InputError("the PostgreSQL store already holds state; move into an unused one");
      // Lifted revocations go too: one that has no row would be taken for lost, and put back.
      await copy(db, client, "revocations");
      moved.revocations = db.column<number>("SELECT count(body) FROM revocations")[0] ?? 0;
      moved.proofs = await copy(db, client, "proofs");
      moved.totals = await copy(db, client, "totals");
      await copy(db, client, "admissions");
      await copy(db, client, "approvals");
      await client.query(`NOTIFY ${CHANNEL}`);
      return (typeof target === "object" ? target.id : undefined) ?? embeddedId;
    });
  try {
    const id = await reachingPostgres(copyAll());
    rememberStore(stateDir, { kind: "postgres", id });
    return { id, moved };
  } finally {
    db.close();
  }
}

function lockEmbedded(stateDir: string): SqliteConnection {
  const db = new SqliteConnection(stateDir);
  try {
    // In WAL mode this lock is refused while any other process has the file open.
    db.run("PRAGMA busy_timeout = 200; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
    return db;
  } catch (error) {
    db.close();
    throw failedWith(error, RESULT_CODES.busy)
      ? new InputError("the embedded store is in use; stop the service first, so that no later write is left behind")
      : error;
  }
}

async function copy(db: SqliteConnection, client: pg.Client, table: string): Promise<number> {
  let count = 0;
  for (const batch of batchesOf(db, `SELECT * FROM ${table}`)) {
    const insert = `INSERT INTO hopgate_${table} SELECT * FROM json_populate_recordset(NULL::hopgate_${table}, $1)`;
    count += (await client.query(insert, [batch])).rowCount ?? 0;
  }
  return count;
}

/** The `store move` of 0.1.0 left no mark, so this looks for what the embedded store has and PostgreSQL has never had. */
export async function requireMoved(stateDir: string, client: pg.Client): Promise<void> {
  const given = (table: string): string => `json_populate_recordset(NULL::${table}, $1) AS given`;
  const searches = {
    "SELECT id FROM revocations WHERE body IS NOT NULL": `SELECT 1 FROM ${given("hopgate_revocations")}
      WHERE NOT EXISTS (SELECT 1 FROM hopgate_revocations WHERE id = given.id)`,
    // What one request spent is needed for a minute, and its loss could only debit twice.
    "SELECT id, spent, expires_at FROM totals WHERE spent NOT LIKE '{%'": `SELECT 1 FROM ${given("hopgate_totals")}
      WHERE given.expires_at > extract(epoch FROM statement_timestamp())
      AND NOT EXISTS (SELECT 1 FROM hopgate_totals WHERE id = given.id AND CASE WHEN given.spent LIKE '[%'
        THEN spent::jsonb @> given.spent::jsonb ELSE spent::numeric >= given.spent::numeric END)`,
  };
  const db = new SqliteConnection(stateDir);
  try {
    for (const [embedded, missing] of Object.entries(searches)) {
      for (const batch of batchesOf(db, embedded)) {
        if (!(await client.query(`${missing} LIMIT 1`, [batch])).rowCount) continue;
        throw new InputError(
          `${sqlitePath(stateDir)} has revocations or budget totals that the PostgreSQL store lacks; run hopgate store move, or accept their loss with hopgate store reset --yes`,
        );
      }
    }
  } finally {
    db.close();
  }
}
