import { existsSync } from "node:fs";
import type pg from "pg";
import { codeOf, InputError } from "../common/errors.js";
import { CHANNEL } from "./postgres-follower.js";
import { connectAndMigrate } from "./postgres-schema.js";
import { openDatabase, sqlitePath } from "./sqlite.js";

const BATCH = 5000;

export interface Moved {
  revocations: number;
  proofs: number;
  totals: number;
}

type Row = Record<string, string | number>;

/** Copies an embedded store into an unused PostgreSQL one, all or nothing. The embedded one is left as it is. */
export async function moveToPostgres(stateDir: string, url: string): Promise<Moved> {
  if (!existsSync(sqlitePath(stateDir))) throw new InputError(`there is no embedded store at ${sqlitePath(stateDir)}`);
  const db = openDatabase(stateDir);
  try {
    // In WAL mode this lock is refused while any other process has the file open.
    db.exec("PRAGMA busy_timeout = 200; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
  } catch (error) {
    db.close();
    throw codeOf(error) === "SQLITE_BUSY"
      ? new InputError("the embedded store is in use; stop the service first, so that no later write is left behind")
      : error;
  }
  let client: pg.Client | undefined;
  try {
    client = await connectAndMigrate(url);
    await client.query("BEGIN; LOCK hopgate_meta, hopgate_proofs, hopgate_totals IN EXCLUSIVE MODE");
    const used = await client.query(
      "SELECT 1 FROM hopgate_revocations UNION ALL SELECT 1 FROM hopgate_totals UNION ALL SELECT 1 FROM hopgate_proofs LIMIT 1",
    );
    if (used.rowCount) throw new InputError("the PostgreSQL store already holds state; move into an unused one");
    const rowsOf = (query: string): Iterable<Row> => db.prepare(query).iterate() as Iterable<Row>;
    const moved = {
      revocations: await copy(
        client,
        "hopgate_revocations",
        rowsOf("SELECT * FROM revocations WHERE body IS NOT NULL"),
      ),
      proofs: await copy(client, "hopgate_proofs", rowsOf("SELECT * FROM proofs")),
      totals: await copy(client, "hopgate_totals", rowsOf("SELECT * FROM totals")),
    };
    await client.query(
      `UPDATE hopgate_meta SET revocations_version = (SELECT coalesce(max(version), 0) FROM hopgate_revocations); NOTIFY ${CHANNEL}; COMMIT`,
    );
    return moved;
  } finally {
    await client?.end();
    db.close();
  }
}

async function copy(client: pg.Client, table: string, rows: Iterable<Row>): Promise<number> {
  const batch: Row[] = [];
  let count = 0;
  const flush = (): Promise<unknown> =>
    client.query(`INSERT INTO ${table} SELECT * FROM json_populate_recordset(NULL::${table}, $1)`, [
      JSON.stringify(batch.splice(0)),
    ]);
  for (const row of rows) {
    count++;
    if (batch.push(row) === BATCH) await flush();
  }
  await flush();
  return count;
}
