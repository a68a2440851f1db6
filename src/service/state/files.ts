import { join } from "node:path";

export const sqlitePath = (stateDir: string): string => join(stateDir, "store.db");

export const sqliteFiles = (stateDir: string): string[] =>
  ["", "-wal", "-shm"].map((suffix) => sqlitePath(stateDir) + suffix);

export const identityPath = (stateDir: string): string => join(stateDir, "store-id.json");
