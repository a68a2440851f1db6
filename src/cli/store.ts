import { InputError, naming } from "../common/errors.js";
import { storeUrl } from "../config/secrets.js";
import { moveToPostgres } from "../state/move.js";
import { requireConfig, type ConfigOption } from "./inputs.js";
import { count, type Outcome } from "./output.js";

export async function move(options: ConfigOption): Promise<Outcome> {
  const config = await requireConfig(options);
  const url = naming("store", () => storeUrl(config));
  if (url === undefined)
    throw new InputError(
      "the configuration names no PostgreSQL store to move into; set store, store_file or store_env",
    );
  const moved = await moveToPostgres(config.state_dir, url);
  return {
    yes: true,
    json: moved,
    lines: [
      `Moved ${count(moved.revocations, "revocation")}, ${count(moved.totals, "budget total")} and ${count(moved.proofs, "used proof")}.`,
    ],
  };
}
