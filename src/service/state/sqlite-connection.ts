import { pathToFileURL } from "node:url";
import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import { InputError, messageOf } from "../../core/base/errors.js";
import { sqlitePath } from "./files.js";

// An optional dependency, which an agent that wants only the SDK can leave out.
const { DatabaseSync } = await import("@photostructure/sqlite").catch((error: unknown) => {
  throw new InputError(
    `the embedded store needs the package @photostructure/sqlite; install hopgate with its optional dependencies, or set store to a PostgreSQL URL (${messageOf(error)})`,
  );
});

/** https://sqlite.org/rescode.html */
export const RESULT_CODES = { error: 1, busy: 5, corrupt: 11, notADatabase: 26 };

const BUSY_TIMEOUT_MS = 5000;

/**
 * A connection to the embedded store. The driver cannot free a prepared statement, and a connection that has one keeps
 * the file open until it is garbage collected. So one that is soon closed uses only `run` and `column`.
 */
export class SqliteConnection {
  readonly #db: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();

  /** Never creates the file: an empty store in the place of a lost one would forget every revocation. */
  constructor(stateDir: string) {
    const url = pathToFileURL(sqlitePath(stateDir));
    url.search = "mode=rw";
    this.#db = new DatabaseSync(url, { timeout: BUSY_TIMEOUT_MS });
  }

  get inTransaction(): boolean {
    return this.#db.isTransaction;
  }

  /** In `sql`, `argument()` stands for `argument`. */
  run(sql: string, argument?: string): void {
    if (argument !== undefined) this.#db.function("argument", () => argument);
    this.#db.exec(sql);
  }

  /** The values of a query that has one column. */
  column<T>(query: string): T[] {
    const values: T[] = [];
    this.#db.function("collect", (value: T) => values.push(value));
    this.#db.exec(`WITH found (value) AS (${query}) SELECT collect(value) FROM found`);
    return values;
  }

  prepared(sql: string): StatementSyncInstance {
    const known = this.#statements.get(sql);
    if (known) return known;
    const statement = this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  close(): void {
    this.#db.close();
  }
}

/** The low byte of an extended result code is its primary one. */
export function failedWith(error: unknown, ...resultCodes: number[]): boolean {
  const { errcode } = error as { errcode?: number };
  return errcode !== undefined && resultCodes.includes(errcode & 0xff);
}
