import { closeSync, fdatasync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import Database from "better-sqlite3";
import type { Revocation } from "../api/types.js";
import { codeOf, InputError, Unavailable } from "../common/errors.js";
import { RevocationView } from "./revocation-view.js";
import type { Expiring, Holdings, RevocationRow, Store } from "./store.js";

/** A release only appends to this list. `user_version` is the number that have been applied. */
const MIGRATIONS = [
  `CREATE TABLE revocations (version INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, client TEXT NOT NULL, body TEXT);
   CREATE INDEX revocations_by_client ON revocations (client) WHERE body IS NOT NULL;
   CREATE TABLE proofs (id TEXT PRIMARY KEY, expires_at REAL NOT NULL) WITHOUT ROWID;
   CREATE INDEX proofs_by_expiry ON proofs (expires_at);
   CREATE TABLE totals (id TEXT PRIMARY KEY, spent TEXT NOT NULL, expires_at REAL NOT NULL) WITHOUT ROWID;
   CREATE INDEX totals_by_expiry ON totals (expires_at);`,
];

const sync = promisify(fdatasync);

const LOCK_WAIT_MS = 2000;
const SWEEP_BATCH = 500;
const NEXT_VERSION = "(SELECT coalesce(max(version), 0) + 1 FROM revocations)";

export function sqlitePath(stateDir: string): string {
  return join(stateDir, "store.db");
}

export function openDatabase(stateDir: string): Database.Database {
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  const db = new Database(sqlitePath(stateDir));
  db.pragma("journal_mode = WAL");
  const migrate = db.transaction(() => {
    const applied = db.pragma("user_version", { simple: true }) as number;
    if (applied > MIGRATIONS.length)
      throw new InputError(`${sqlitePath(stateDir)} was written by a later version of hopgate; upgrade this one`);
    for (const migration of MIGRATIONS.slice(applied)) db.exec(migration);
    if (applied < MIGRATIONS.length) db.pragma(`user_version = ${MIGRATIONS.length}`);
  });
  migrate.immediate();
  return db;
}

/** The embedded store. Every worker opens the same file. */
export class SqliteStore implements Store {
  readonly #db: Database.Database;
  readonly #writeAheadLog: number;
  readonly #statements = new Map<string, Database.Statement>();
  readonly #view = new RevocationView();
  #dataVersion: unknown;

  constructor(stateDir: string) {
    this.#db = openDatabase(stateDir);
    // A commit does not sync, which would stop every decision for that long; #write syncs the write-ahead log instead.
    this.#db.pragma("synchronous = NORMAL");
    this.revocations();
    this.#writeAheadLog = openSync(`${sqlitePath(stateDir)}-wal`, "r+");
    // SQLite waits for a lock by sleeping, which would hold up the decisions that need none.
    this.#db.pragma("busy_timeout = 2");
  }

  revocations(): RevocationView {
    try {
      const dataVersion = this.#sql("PRAGMA data_version").pluck().get();
      if (dataVersion !== this.#dataVersion) {
        this.#view.apply(
          this.#sql("SELECT version, id, body FROM revocations WHERE version > ? ORDER BY version").iterate(
            this.#view.version,
          ) as Iterable<RevocationRow>,
        );
        this.#dataVersion = dataVersion;
      }
      return this.#view;
    } catch (cause) {
      throw new Unavailable("The store cannot be read", { cause });
    }
  }

  transact(
    proofs: readonly Expiring[],
    accounts: readonly Expiring[],
    work: (holdings: Holdings) => Map<string, string>,
  ): Promise<void> {
    return this.#write(() => {
      const useProof = this.#sql("INSERT INTO proofs (id, expires_at) VALUES (?, ?) ON CONFLICT DO NOTHING");
      const readTotal = this.#sql("SELECT spent FROM totals WHERE id = ?").pluck();
      const writeTotal = this.#sql(
        "INSERT INTO totals (id, spent, expires_at) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET spent = excluded.spent",
      );
      const usedProofs = new Set(
        proofs.filter(({ id, expiresAt }) => useProof.run(id, expiresAt).changes === 0).map(({ id }) => id),
      );
      const changed = work({
        usedProofs,
        totals: new Map(accounts.map(({ id }) => [id, (readTotal.get(id) as string | undefined) ?? "0"])),
      });
      for (const { id, expiresAt } of accounts) if (changed.has(id)) writeTotal.run(id, changed.get(id), expiresAt);
    });
  }

  revoke(revocation: Revocation, quota?: number): Promise<boolean> {
    return this.#changeRevocations(() => {
      const inForce = this.#sql("SELECT count(*) FROM revocations WHERE client = ? AND body IS NOT NULL").pluck();
      if (quota !== undefined && (inForce.get(revocation.client) as number) >= quota) return false;
      this.#sql(`INSERT INTO revocations (version, id, client, body) VALUES (${NEXT_VERSION}, ?, ?, ?)`).run(
        revocation.id,
        revocation.client,
        JSON.stringify(revocation),
      );
      return true;
    });
  }

  lift(id: string): Promise<boolean> {
    return this.#changeRevocations(
      () =>
        this.#sql(
          `UPDATE revocations SET version = ${NEXT_VERSION}, body = NULL WHERE id = ? AND body IS NOT NULL`,
        ).run(id).changes > 0,
    );
  }

  async sweep(time: number): Promise<void> {
    for (const table of ["proofs", "totals"]) {
      const statement = `DELETE FROM ${table} WHERE id IN (SELECT id FROM ${table} WHERE expires_at < ? LIMIT ${SWEEP_BATCH})`;
      while ((await this.#write(() => this.#sql(statement).run(time).changes)) === SWEEP_BATCH) await sleep(5);
    }
  }

  close(): Promise<void> {
    closeSync(this.#writeAheadLog);
    this.#db.close();
    return Promise.resolve();
  }

  #sql(text: string): Database.Statement {
    let statement = this.#statements.get(text);
    if (!statement) this.#statements.set(text, (statement = this.#db.prepare(text)));
    return statement;
  }

  /** `data_version` tells only of other connections' writes. */
  #changeRevocations(change: () => boolean): Promise<boolean> {
    return this.#write(() => {
      this.#dataVersion = undefined;
      return change();
    });
  }

  async #write<T>(change: () => T): Promise<T> {
    for (const deadline = performance.now() + LOCK_WAIT_MS; ; await sleep(1)) {
      try {
        this.#sql("BEGIN IMMEDIATE").run();
      } catch (cause) {
        if (codeOf(cause)?.startsWith("SQLITE_BUSY") && performance.now() < deadline) continue;
        throw new Unavailable("The store cannot be written", { cause });
      }
      try {
        const result = change();
        this.#sql("COMMIT").run();
        await sync(this.#writeAheadLog);
        return result;
      } catch (cause) {
        if (this.#db.inTransaction) this.#sql("ROLLBACK").run();
        throw new Unavailable("The store cannot be written", { cause });
      }
    }
  }
}
