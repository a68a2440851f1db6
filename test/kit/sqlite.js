import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";

/** Makes or changes a service's embedded store behind its back. */
export function runSqlite(service, sql) {
  const db = new DatabaseSync(join(service.stateDir, "store.db"));
  db.exec(sql);
  db.close();
}
