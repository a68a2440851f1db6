import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { InputError } from "../../core/base/errors.js";
import type { StoreConfig } from "./config.js";
import { sqliteFiles } from "./files.js";
import { rememberedStore, rememberStore, type StoreIdentity } from "./remembered.js";
import { reachingPostgres } from "./store.js";

/**
 * Takes whatever store is there as the right one, or makes an empty one, and deletes nothing. A new store gets the id
 * of the one that was lost, so that the other replicas and the old backups still fit.
 */
export async function resetStore({
  state_dir: stateDir,
  store: url,
  store_id: configured,
}: StoreConfig): Promise<StoreIdentity> {
  const lostId = configured ?? idIfReadable(stateDir) ?? randomUUID();
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  const identity: StoreIdentity =
    url === undefined
      ? { kind: "embedded", id: await resetEmbedded(stateDir, lostId) }
      : { kind: "postgres", id: await reachingPostgres(resetPostgres(url, lostId)) };
  rememberStore(stateDir, identity);
  return identity;
}

function idIfReadable(stateDir: string): string | undefined {
  try {
    return rememberedStore(stateDir)?.id;
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

async function resetEmbedded(stateDir: string, lostId: string): Promise<string> {
  const { findEmbedded, migrateEmbedded } = await import("./sqlite-schema.js");
  if (!findEmbedded(stateDir)) {
    const suffix = `.lost-${Date.now()}`;
    for (const path of sqliteFiles(stateDir).filter(existsSync)) renameSync(path, path + suffix);
  }
  return migrateEmbedded(stateDir, lostId);
}

async function resetPostgres(url: string, lostId: string): Promise<string> {
  const { connectionOptions, migratePostgres } = await import("./postgres-schema.js");
  return migratePostgres(await connectionOptions(url), (found) =>
    Promise.resolve((typeof found === "object" ? found.id : undefined) ?? lostId),
  );
}
