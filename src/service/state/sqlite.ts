import { closeSync, fdatasync, fstatSync, openSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { Revocation } from "../../core/api/types.js";
import { Unavailable } from "../../core/base/errors.js";
import { sqlitePath } from "./files.js";
import { ForwardClock } from "./forward-clock.js";
import { RevocationView, type RevocationRow } from "./revocation-view.js";
import { failedWith, RESULT_CODES, SqliteConnection } from "./sqlite-connection.js";
import { findEmbedded } from "./sqlite-schema.js";
import {
  LOSS_REMEDY,
  SWEEP_GRACE_S,
  type ApprovalChange,
  type ApprovalState,
  type Changes,
  type Expiring,
  type LockedState,
  type PastRevocation,
  type Store,
} from "./store.js";

const sync = promisify(fdatasync);

const LOCK_WAIT_MS = 2000;
const SWEEP_BATCH = 500;
/** A read of a file that has been removed is still right, so reads look at the path only this often. */
const LOOK_EVERY_MS = 100;
const NEXT_VERSION = "(SELECT coalesce(max(version), 0) + 1 FROM revocations)";

/** The embedded store. Every worker opens the same file. */
export class SqliteStore implements Store {
  readonly #db: SqliteConnection;
  readonly #inode: number;
  readonly #writeAheadLog: number;
  readonly #view = new RevocationView();
  readonly #clock = new ForwardClock();
  /** The store's uptime when this process's was 0. */
  readonly #uptimeAtStart: number;
  #dataVersion: unknown;
  #lookedAt = -Infinity;
  #modifiedAt = 0;
  #isLost = false;

  /** `writtenAt` is when the file was last written before this start, which shows a clock that has been set back. */
  constructor(
    private readonly stateDir: string,
    private readonly id: string,
    writtenAt: number,
  ) {
    this.#db = new SqliteConnection(stateDir);
    this.#inode = statSync(sqlitePath(stateDir)).ino;
    // A commit does not sync, which would stop every decision for that long; #write syncs the write-ahead log instead.
    this.#db.run("PRAGMA synchronous = NORMAL");
    const { uptime } = this.#db.prepared("SELECT uptime FROM meta").get() as { uptime: number };
    this.#uptimeAtStart = uptime - performance.now() / 1000;
    this.#writeAheadLog = openSync(`${sqlitePath(stateDir)}-wal`, "r+");
    this.#clock.observe(writtenAt);
    this.revocations();
    // SQLite waits for a lock by sleeping, which would hold up the decisions that need none.
    this.#db.run("PRAGMA busy_timeout = 2");
  }

  revocations(): RevocationView {
    try {
      if (performance.now() - this.#lookedAt > LOOK_EVERY_MS) this.#lookAtFiles();
      if (!this.#isLost) this.#readChanges();
    } catch (cause) {
      throw new Unavailable("The store cannot be read", { cause });
    }
    this.#refuseIfLost();
    return this.#view;
  }

  transact(
    proofs: readonly Expiring[],
    accounts: readonly Expiring[],
    approvalRoots: readonly string[],
    work: (locked: LockedState) => Changes,
  ): Promise<void> {
    return this.#write(() => {
      const useProof = this.#db.prepared(
        "INSERT INTO proofs (id, expires_at, kept_until) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
      );
      const writeTotal = this.#db.prepared(
        "INSERT INTO totals (id, spent, expires_at, kept_until) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET spent = excluded.spent",
      );
      const usedProofs = new Set(
        proofs.filter((proof) => useProof.run(proof.id, ...this.#expiryOf(proof)).changes === 0).map(({ id }) => id),
      );
      const {
        totals: changed,
        admissions,
        approvals,
      } = work({
        approvals: approvalRoots.flatMap((root) => this.#approvals("root = ? AND status != 'used'", root)),
        usedProofs,
        totals: new Map(
          accounts.map(({ id }) => [
            id,
            this.#value<string>("SELECT spent AS value FROM totals WHERE id = ?", id) ?? "0",
          ]),
        ),
      });
      for (const account of accounts)
        if (changed.has(account.id)) writeTotal.run(account.id, changed.get(account.id), ...this.#expiryOf(account));
      const admit = this.#db.prepared(
        "REPLACE INTO admissions (id, caller, body, expires_at, kept_until) VALUES (?, ?, ?, ?, ?)",
      );
      for (const admission of admissions)
        admit.run(admission.id, admission.caller, admission.body, ...this.#expiryOf(admission));
      for (const change of approvals) this.#writeApproval(change);
    });
  }

  approval(id: string): Promise<Required<ApprovalChange> | undefined> {
    const [state] = this.#approvals("id = ?", id);
    const shown = this.#value<string>("SELECT shown AS value FROM approvals WHERE id = ?", id);
    return Promise.resolve(state && shown !== undefined ? { state, shown } : undefined);
  }

  pendingApprovals(time: number): Promise<ApprovalState[]> {
    return Promise.resolve(this.#approvals("expires_at > ? AND status = 'pending' ORDER BY expires_at", time));
  }

  admission(id: string): Promise<string | undefined> {
    return Promise.resolve(this.#value<string>("SELECT body AS value FROM admissions WHERE id = ?", id));
  }

  admissionsOf(caller: string, limit: number): Promise<string[]> {
    const latest = this.#db.prepared("SELECT body FROM admissions WHERE caller = ? ORDER BY expires_at DESC LIMIT ?");
    const rows = latest.all(caller, limit) as { body: string }[];
    return Promise.resolve(rows.map(({ body }) => body));
  }

  revoke(revocation: Revocation, quota?: number): Promise<boolean> {
    return this.#changeRevocations(() => {
      const inForce = "SELECT count(*) AS value FROM revocations WHERE client = ? AND body IS NOT NULL";
      if (quota !== undefined && (this.#value(inForce, revocation.client) as number) >= quota) return false;
      return this.#insert({ id: revocation.id, client: revocation.client, body: JSON.stringify(revocation) });
    });
  }

  lift(id: string): Promise<boolean> {
    return this.#changeRevocations(
      () =>
        this.#db
          .prepared(`UPDATE revocations SET version = ${NEXT_VERSION}, body = NULL WHERE id = ? AND body IS NOT NULL`)
          .run(id).changes > 0,
    );
  }

  hasHad(id: string): Promise<boolean> {
    return Promise.resolve(this.#db.prepared("SELECT 1 FROM revocations WHERE id = ?").get(id) !== undefined);
  }

  restore(revocations: readonly PastRevocation[]): Promise<number> {
    return this.#changeRevocations(() => revocations.filter((revocation) => this.#insert(revocation)).length);
  }

  latestTime(): number {
    return this.#clock.now();
  }

  /** The second clock is the store's uptime: a row stays for its whole lifetime, however far ahead the date is. */
  async sweep(time: number): Promise<void> {
    const uptime = this.#uptime();
    await this.#write(() => this.#db.prepared("UPDATE meta SET uptime = max(uptime, ?)").run(uptime));
    for (const table of ["proofs", "totals", "admissions", "approvals"]) {
      const statement = `DELETE FROM ${table} WHERE id IN (SELECT id FROM ${table} WHERE expires_at < ? AND kept_until < ? LIMIT ${SWEEP_BATCH})`;
      while ((await this.#write(() => this.#db.prepared(statement).run(time, uptime).changes)) === SWEEP_BATCH)
        await sleep(5);
    }
  }

  async close(): Promise<void> {
    try {
      await this.#emptyWriteAheadLog();
    } finally {
      closeSync(this.#writeAheadLog);
      this.#db.close();
    }
  }

  /** So that the file of a stopped service is the whole store. A log that stays is read at the next start. */
  async #emptyWriteAheadLog(): Promise<void> {
    this.#lookAtFiles();
    for (
      const deadline = performance.now() + LOCK_WAIT_MS;
      !this.#isLost && performance.now() < deadline;
      await sleep(5)
    ) {
      const { busy } = this.#db.prepared("PRAGMA wal_checkpoint(TRUNCATE)").get() as { busy: number };
      if (busy === 0) return;
    }
  }

  #approvals(condition: string, value: string | number): ApprovalState[] {
    const rows = this.#db.prepared(`SELECT state FROM approvals WHERE ${condition}`).all(value) as { state: string }[];
    return rows.map(({ state }) => JSON.parse(state) as ApprovalState);
  }

  #writeApproval({ state, shown = "" }: ApprovalChange): void {
    const { id, root, status, created_at: createdAt, expires_at: expiresAt } = state;
    const write = this.#db.prepared(
      "INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET status = excluded.status, state = excluded.state",
    );
    write.run(
      id,
      root,
      status,
      JSON.stringify(state),
      ...this.#expiryOf({ id, expiresAt, lifetime: expiresAt - createdAt }),
      shown,
    );
  }

  #value<T>(query: string, key: string): T | undefined {
    return (this.#db.prepared(query).get(key) as { value: T } | undefined)?.value;
  }

  #uptime(): number {
    return this.#uptimeAtStart + performance.now() / 1000;
  }

  #expiryOf({ expiresAt, lifetime }: Expiring): [expiresAt: number, keptUntil: number] {
    return [expiresAt, this.#uptime() + lifetime + SWEEP_GRACE_S];
  }

  #insert({ id, client, body }: PastRevocation): boolean {
    const insert = this.#db.prepared(
      `INSERT INTO revocations (version, id, client, body) VALUES (${NEXT_VERSION}, ?, ?, ?) ON CONFLICT (id) DO NOTHING`,
    );
    return insert.run(id, client, body).changes > 0;
  }

  #readChanges(): void {
    const { data_version: dataVersion } = this.#db.prepared("PRAGMA data_version").get() as { data_version: number };
    if (dataVersion === this.#dataVersion) return;
    const nextVersion = this.#value<number>(`SELECT ${NEXT_VERSION} AS value FROM meta WHERE store_id = ?`, this.id);
    if (nextVersion === undefined || nextVersion <= this.#view.version) {
      this.#isLost = true;
      return;
    }
    const changes = this.#db.prepared("SELECT version, id, body FROM revocations WHERE version > ? ORDER BY version");
    this.#view.apply(changes.all(this.#view.version) as RevocationRow[]);
    this.#dataVersion = dataVersion;
  }

  /** SQLite goes on with a file that was removed or replaced, and what it then writes is gone at the next start. */
  #lookAtFiles(): void {
    this.#lookedAt = performance.now();
    const stats = statSync(sqlitePath(this.stateDir), { throwIfNoEntry: false });
    if (stats?.ino !== this.#inode || fstatSync(this.#writeAheadLog).nlink === 0) {
      this.#isLost = true;
    } else if (stats.mtimeMs !== this.#modifiedAt) {
      // This connection's cache would hide a file that was overwritten in place.
      this.#isLost ||= findEmbedded(this.stateDir)?.id !== this.id;
      this.#modifiedAt = stats.mtimeMs;
    }
  }

  #refuseIfLost(): void {
    if (this.#isLost)
      throw new Unavailable(`The store was removed, emptied or replaced; stop the service, and ${LOSS_REMEDY}`);
  }

  /** `data_version` tells only of other connections' writes. */
  #changeRevocations<T>(change: () => T): Promise<T> {
    return this.#write(() => {
      this.#dataVersion = undefined;
      return change();
    });
  }

  async #write<T>(change: () => T): Promise<T> {
    this.revocations();
    const result = await this.#commit(change).catch((cause: unknown) => {
      throw new Unavailable("The store cannot be written", { cause });
    });
    this.#lookAtFiles();
    this.#refuseIfLost();
    return result;
  }

  async #commit<T>(change: () => T): Promise<T> {
    for (const deadline = performance.now() + LOCK_WAIT_MS; ; await sleep(1)) {
      try {
        this.#db.prepared("BEGIN IMMEDIATE").run();
      } catch (error) {
        if (failedWith(error, RESULT_CODES.busy) && performance.now() < deadline) continue;
        throw error;
      }
      let result: T;
      try {
        result = change();
        this.#db.prepared("COMMIT").run();
      } finally {
        if (this.#db.inTransaction) this.#db.prepared("ROLLBACK").run();
      }
      await sync(this.#writeAheadLog);
      return result;
    }
  }
}
