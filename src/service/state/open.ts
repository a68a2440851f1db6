import { messageOf } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import type { Logger } from "../../core/runtime/logger.js";
import type { StoreConfig } from "./config.js";
import type { IdentifiedStore } from "./identify.js";
import { reachingPostgres, SWEEP_GRACE_S, type Store } from "./store.js";

const SWEEP_MS = 30_000;

/** Each driver is loaded only if it is used. */
export async function openStore(
  { store: url, state_dir: stateDir }: StoreConfig,
  { id, writtenAt }: IdentifiedStore,
  logger: Pick<Logger, "warn" | "info">,
): Promise<Store> {
  if (url === undefined) return new (await import("./sqlite.js")).SqliteStore(stateDir, id, writtenAt);
  return reachingPostgres((await import("./postgres.js")).PostgresStore.open(url, id, logger));
}

/** Returns a function that stops it. */
export function keepSwept(store: Store, logger: Logger): () => void {
  const sweep = (): void => {
    store.sweep(now() - SWEEP_GRACE_S).catch((error: unknown) => {
      logger.warn({ cause: messageOf(error) }, "expired proofs and totals were not removed");
    });
  };
  const timer = setInterval(sweep, SWEEP_MS).unref();
  sweep();
  return () => {
    clearInterval(timer);
  };
}
