import { existsSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../../core/base/files.js";
import type { VerifyingKey } from "../../core/keys/verifying-key.js";
import { replacePrivately } from "../../core/runtime/private-files.js";
import { verifyLogged, type LogKey } from "./log-key.js";

const FILE = "archived.jws";
const TYPE = "hopgate-archive+jwt";

/** Says, with the log's key, that older files are elsewhere. Without it their absence is tampering. */
export interface ArchiveNote {
  /** For each worker, the number of its first file in this directory. */
  kept_from: Record<string, number>;
  /** The directory holds old files only, and so may have none of some worker. */
  is_archive: boolean;
}

export async function readArchiveNote(
  directory: string,
  keys: readonly VerifyingKey[],
): Promise<ArchiveNote | undefined> {
  const path = join(directory, FILE);
  return existsSync(path) ? verifyLogged(FILE, TYPE, readText(path).trim(), keys) : undefined;
}

export function writeArchiveNote(directory: string, note: ArchiveNote, key: LogKey): void {
  replacePrivately(join(directory, FILE), `${key.sign(TYPE, note)}\n`);
}
