import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, statSync } from "node:fs";
import type { Revocation } from "../../core/api/types.js";
import { InputError } from "../../core/base/errors.js";
import type { Logger } from "../../core/runtime/logger.js";
import { closeToOthers } from "../../core/runtime/private-files.js";
import type { StoreConfig } from "./config.js";
import { sqliteFiles, sqlitePath } from "./files.js";
import { rememberedStore, rememberStore, type StoreIdentity } from "./remembered.js";
import { LOSS_REMEDY, reachingPostgres } from "./store.js";

// An empty store looks like one in which nothing was ever revoked or spent. So before any worker opens the store, it
// must be the one that the configuration and the state directory expect.

export interface IdentifiedStore extends StoreIdentity {
  /** When the embedded store's files were last written before this start, in Unix seconds. */
  writtenAt: number;
}

type Warner = Pick<Logger, "warn">;

interface Expectation {
  remembered: StoreIdentity | undefined;
  /** The ids that the store must have. */
  ids: string[];
  /** There must be a store already. */
  isUsed: boolean;
}

/** Checks the store, migrates or creates it, and remembers it. `hasLog` says that the service has run here before. */
export async function identifyStore(config: StoreConfig, hasLog: boolean, logger: Warner): Promise<IdentifiedStore> {
  const remembered = rememberedStore(config.state_dir);
  const ids = [config.store_id, remembered?.id].filter((id) => id !== undefined);
  const expected = { remembered, ids, isUsed: hasLog || ids.length > 0 };
  mkdirSync(config.state_dir, { recursive: true, mode: 0o700 });
  for (const path of sqliteFiles(config.state_dir)) closeToOthers(path);
  const store =
    config.store === undefined
      ? await identifyEmbedded(config.state_dir, expected, logger)
      : await reachingPostgres(identifyPostgres(config, config.store, expected, logger));
  if (remembered?.kind !== store.kind || remembered.id !== store.id) rememberStore(config.state_dir, store);
  if (config.store_id === undefined)
    logger.warn(`add "store_id: ${store.id}" to the configuration, so that losing all of state_dir is noticed too`);
  return store;
}

function requireExpected(
  name: string,
  found: { id: string | undefined } | undefined,
  { ids, isUsed }: Expectation,
): void {
  if (!found && isUsed) throw new InputError(`${name} is missing, emptied or unreadable; ${LOSS_REMEDY}`);
  const other = found && ids.find((id) => id !== found.id);
  if (other !== undefined)
    throw new InputError(
      `${name} is another store than ${other}, which this service used before; name the right one, ${LOSS_REMEDY}`,
    );
}

async function identifyEmbedded(stateDir: string, expected: Expectation, logger: Warner): Promise<IdentifiedStore> {
  if (expected.remembered?.kind === "postgres")
    throw new InputError(
      `${stateDir} was last used with a PostgreSQL store, and the configuration names none; set store again, or accept the loss of what that holds with hopgate store reset --yes`,
    );
  const { SqliteConnection } = await import("./sqlite-connection.js");
  const { findEmbedded, migrateEmbedded } = await import("./sqlite-schema.js");
  const modified = sqliteFiles(stateDir).map((path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);
  const found = findEmbedded(stateDir);
  requireExpected(sqlitePath(stateDir), found, expected);
  const id = migrateEmbedded(stateDir);
  if (found && found.id === undefined) {
    const db = new SqliteConnection(stateDir);
    const bodies = db.column<string>(`SELECT body FROM revocations WHERE ${MAY_HAVE_PREFIX}`);
    announcePrefixes(
      bodies.map((body) => ({ body })),
      logger,
    );
    db.close();
  }
  return { kind: "embedded", id, writtenAt: Math.max(...modified) / 1000 };
}

async function identifyPostgres(
  config: StoreConfig,
  url: string,
  expected: Expectation,
  logger: Warner,
): Promise<IdentifiedStore> {
  const { connectionOptions, migratePostgres } = await import("./postgres-schema.js");
  const { remembered } = expected;
  const succeedsEmbedded = remembered?.kind === "embedded" || (!remembered && existsSync(sqlitePath(config.state_dir)));

  const id = await migratePostgres(await connectionOptions(url, logger), async (found, client) => {
    if (found === "emptied") throw new InputError(`the PostgreSQL store was emptied; ${LOSS_REMEDY}`);
    const existing = found === "nothing" ? undefined : found;
    let inherited: string | undefined;
    if (succeedsEmbedded) {
      const { findEmbedded } = await import("./sqlite-schema.js");
      const embedded = findEmbedded(config.state_dir);
      requireExpected(sqlitePath(config.state_dir), embedded, {
        ...expected,
        ids: remembered ? [remembered.id] : [],
        isUsed: true,
      });
      await (await import("./move.js")).requireMoved(config.state_dir, client);
      inherited = embedded?.id;
      const ids = config.store_id === undefined ? [] : [config.store_id];
      requireExpected("the PostgreSQL store", { id: existing?.id ?? inherited }, { ...expected, ids });
    } else {
      requireExpected("the PostgreSQL store", existing, expected);
    }
    if (existing && existing.id === undefined) {
      const { rows } = await client.query<Bodies[number]>(
        `SELECT body FROM hopgate_revocations WHERE ${MAY_HAVE_PREFIX}`,
      );
      announcePrefixes(rows, logger);
    }
    return existing?.id ?? inherited ?? randomUUID();
  });
  return { kind: "postgres", id, writtenAt: 0 };
}

type Bodies = { body: string }[];
const MAY_HAVE_PREFIX = `body LIKE '%*"%'`;

/** In a store of 0.1.0 these hit only a name that itself ended in `*`. */
function announcePrefixes(rows: Bodies, logger: Warner): void {
  for (const { body } of rows) {
    const revocation = JSON.parse(body) as Revocation;
    if ([revocation.issuer, revocation.grantee, revocation.principal].some((name) => name?.endsWith("*")))
      logger.warn({ revocation }, "a stored revocation ends in *, and now hits every name with that prefix");
  }
}
