import { existsSync, mkdirSync } from "node:fs";
import { InputError } from "../../core/base/errors.js";
import { readJson } from "../../core/base/files.js";
import { isRecord } from "../../core/base/json.js";
import { replacePrivately } from "../../core/runtime/private-files.js";
import { identityPath } from "./files.js";

const VERSION = 1;

export interface StoreIdentity {
  kind: "embedded" | "postgres";
  id: string;
}

/** The store that this state directory was last used with. */
export function rememberedStore(stateDir: string): StoreIdentity | undefined {
  const path = identityPath(stateDir);
  if (!existsSync(path)) return undefined;
  const file = readJson(path);
  const { version, kind, id } = isRecord(file) ? file : {};
  if (version !== VERSION || (kind !== "embedded" && kind !== "postgres") || typeof id !== "string")
    throw new InputError(`${path} is damaged, or was written by a later version of hopgate`);
  return { kind, id };
}

export function rememberStore(stateDir: string, { kind, id }: StoreIdentity): void {
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  replacePrivately(identityPath(stateDir), `${JSON.stringify({ version: VERSION, kind, id })}\n`);
}
