import type { Static } from "@sinclair/typebox";
import { InputError } from "../../core/base/errors.js";
import { object, optional } from "../../core/base/schema.js";
import type { Checks } from "../../core/runtime/config-checks.js";
import { filePath, optionalName } from "../../core/runtime/config-types.js";
import { readSecret } from "../../core/runtime/secret.js";

export const StoreSection = object({
  state_dir: filePath({ default: "./state" }),
  store: optionalName(),
  store_file: optional(filePath()),
  store_env: optionalName(),
  store_id: optionalName(),
});

export type StoreConfig = Static<typeof StoreSection>;

export function checkStore(config: Partial<StoreConfig>, checks: Checks): void {
  checks.atMostOne([], config, ["store", "store_file", "store_env"]);
}

/** The PostgreSQL URL, or undefined for the embedded store. */
export function storeUrl({ store, store_file: file, store_env: variable }: StoreConfig): string | undefined {
  const url = store ?? readSecret(file, variable);
  // The URL may hold a password, so the message does not repeat it.
  if (url !== undefined && !/^postgres(ql)?:\/\//.test(url)) throw new InputError("it must be a postgres:// URL");
  return url;
}
