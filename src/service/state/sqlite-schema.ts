import { randomUUID } from "node:crypto";
import { statSync, writeFileSync } from "node:fs";
import { InputError } from "../../core/base/errors.js";
import { sqlitePath } from "./files.js";
import { failedWith, RESULT_CODES, SqliteConnection } from "./sqlite-connection.js";

/** A release only appends to this list. `user_version` is the number that have been applied. */
const MIGRATIONS = [
  `CREATE TABLE revocations (version INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, client TEXT NOT NULL, body TEXT);
   CREATE INDEX revocations_by_client ON revocations (client) WHERE body IS NOT NULL;
   CREATE TABLE proofs (id TEXT PRIMARY KEY, expires_at REAL NOT NULL) WITHOUT ROWID;
   CREATE INDEX proofs_by_expiry ON proofs (expires_at);
   CREATE TABLE totals (id TEXT PRIMARY KEY, spent TEXT NOT NULL, expires_at REAL NOT NULL) WITHOUT ROWID;
   CREATE INDEX totals_by_expiry ON totals (expires_at);`,
  // `uptime` counts the seconds for which the store has been served, and `kept_until` is on that scale. The clock may be
  // wrong during the migration too, so the totals that it finds get thirty days more.
  `CREATE TABLE meta (store_id TEXT NOT NULL, uptime REAL NOT NULL);
   ALTER TABLE proofs ADD COLUMN kept_until REAL NOT NULL DEFAULT 420;
   ALTER TABLE totals ADD COLUMN kept_until REAL NOT NULL DEFAULT 0;
   UPDATE totals SET kept_until = max(expires_at - unixepoch(), 0) + 2592000;
   CREATE TABLE admissions (id TEXT PRIMARY KEY, caller TEXT NOT NULL, body TEXT NOT NULL, expires_at REAL NOT NULL, kept_until REAL NOT NULL);
   CREATE INDEX admissions_by_caller ON admissions (caller, expires_at);
   CREATE INDEX admissions_by_expiry ON admissions (expires_at);
   CREATE TABLE approvals (id TEXT PRIMARY KEY, root TEXT NOT NULL, status TEXT NOT NULL, state TEXT NOT NULL, expires_at REAL NOT NULL, kept_until REAL NOT NULL, shown TEXT NOT NULL);
   CREATE INDEX approvals_by_root ON approvals (root, status);
   CREATE INDEX approvals_by_expiry ON approvals (expires_at);`,
];

const appliedMigrations = (db: SqliteConnection): number =>
  db.column<number>("SELECT * FROM pragma_user_version")[0] ?? 0;
const storeId = (db: SqliteConnection): string | undefined => db.column<string>("SELECT store_id FROM meta")[0];

/** What is at the embedded store's path. A store of 0.1.0 has no id. Undefined if there is no store that can be read. */
export function findEmbedded(stateDir: string): { id: string | undefined } | undefined {
  const path = sqlitePath(stateDir);
  // Opening an empty file would delete the write-ahead log beside it.
  if (!statSync(path, { throwIfNoEntry: false })?.size) return undefined;
  const db = new SqliteConnection(stateDir);
  try {
    const applied = appliedMigrations(db);
    if (applied > MIGRATIONS.length)
      throw new InputError(`${path} was written by a later version of hopgate; upgrade this one`);
    if (applied < 2) return applied === 1 ? { id: undefined } : undefined;
    const id = storeId(db);
    return id === undefined ? undefined : { id };
  } catch (error) {
    if (failedWith(error, RESULT_CODES.notADatabase, RESULT_CODES.corrupt, RESULT_CODES.error)) return undefined;
    throw error;
  } finally {
    db.close();
  }
}

/** Creates the embedded store or brings it up to date, and returns its id. One that has none gets `newId`. */
export function migrateEmbedded(stateDir: string, newId: string = randomUUID()): string {
  // SQLite would create it readable by all, and gives its other files the same mode.
  if (!statSync(sqlitePath(stateDir), { throwIfNoEntry: false }))
    writeFileSync(sqlitePath(stateDir), "", { flag: "a", mode: 0o600 });
  const db = new SqliteConnection(stateDir);
  try {
    db.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN IMMEDIATE");
    const applied = appliedMigrations(db);
    for (const migration of MIGRATIONS.slice(applied)) db.run(migration);
    if (applied < MIGRATIONS.length) db.run(`PRAGMA user_version = ${MIGRATIONS.length}`);
    db.run("INSERT INTO meta SELECT argument(), 0 WHERE NOT EXISTS (SELECT 1 FROM meta); COMMIT", newId);
    return storeId(db) as string;
  } finally {
    db.close();
  }
}
