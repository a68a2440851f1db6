import { InputError, withSubject } from "../core/base/errors.js";
import { recoverRevocations } from "../service/audit/past-revocations.js";
import { editConfig } from "../service/config/edit.js";
import type { Config } from "../service/config/schema.js";
import { createLogger } from "../core/runtime/logger.js";
import { storeUrl } from "../service/state/config.js";
import { openStore } from "../service/state/open.js";
import { resetStore } from "../service/state/reset.js";
import type { Store } from "../service/state/store.js";
import { requireConfig, type ConfigOption } from "./inputs.js";
import { count, printable, type Outcome } from "./output.js";

/** A store that other replicas know keeps its id, so it is the configuration that follows. */
function followStoreId(options: ConfigOption, config: Config, id: string): string[] {
  if (config.store_id === undefined || config.store_id === id) return [];
  withSubject(`set store_id to ${id} in ${options.config}, which could not be done for you`, () =>
    editConfig(options.config, (document) => document.set("store_id", id)),
  );
  return [printable(`Set store_id to ${id} in ${options.config}.`)];
}

export async function move(options: ConfigOption): Promise<Outcome> {
  const config = await requireConfig(options);
  const url = withSubject("store", () => storeUrl(config));
  if (url === undefined)
    throw new InputError(
      "the configuration names no PostgreSQL store to move into; set store, store_file or store_env",
    );
  const { id, moved } = await (await import("../service/state/move.js")).moveToPostgres(config.state_dir, url);
  return {
    yes: true,
    json: moved,
    lines: [
      `Moved ${count(moved.revocations, "revocation")}, ${count(moved.totals, "budget total")} and ${count(moved.proofs, "used proof")}.`,
      ...followStoreId(options, config, id),
    ],
  };
}

async function restoreWhatIsLeft(stateDir: string, store: Store): Promise<number> {
  const { restored, unrecoverable } = await recoverRevocations(stateDir, store);
  // As if lifted, so that the next start does not miss them again.
  await store.restore(unrecoverable.map((id) => ({ id, client: "store reset", body: null })));
  return restored;
}

export async function reset(options: ConfigOption & { yes?: true }): Promise<Outcome> {
  const loaded = await requireConfig(options);
  if (!options.yes)
    throw new InputError(
      "this accepts the store as it is now: what a lost one had revoked may work again, and its budgets are refilled. Restore a backup if there is one; otherwise add --yes",
    );
  const config = { ...loaded, store: withSubject("store", () => storeUrl(loaded)) };
  const identity = await resetStore(config);
  const { id } = identity;
  const store = await openStore(config, { ...identity, writtenAt: 0 }, createLogger("warn"));
  const restored = await restoreWhatIsLeft(config.state_dir, store).finally(() => store.close());
  return {
    yes: true,
    json: { store_id: id, restored },
    lines: [
      printable(`The service will start with the store ${id}, and ${count(restored, "revocation")} from the log.`),
      ...followStoreId(options, config, id),
    ],
  };
}
