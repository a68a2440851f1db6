import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { InputError } from "../base/errors.js";
import { packagePath, readJson } from "../base/files.js";
import { isRecord, isStringArray } from "../base/json.js";

const FORMAT = "hopgate-policy-bundle";
const VERSION = 2;

/** A compiled policy, and what the service needs to know about its source. */
export interface Bundle {
  wasm: Uint8Array<ArrayBuffer>;
  /** The files under `site/`. With none, the site gate is not asked. */
  site_files: string[];
  /** The built-in files that were replaced. */
  replaced: string[];
  /** The strings in the team's own files. Only these may become metric labels. */
  literals: string[];
  /** They read arguments or context without naming them, as a rule that searches every value does. */
  reads_every_value: boolean;
  /** The zones that its rules may read in `local_time`. */
  time_zones: string[];
}

const BUILT_IN_WASM = packagePath("policies/default.wasm");

export function builtInBundle(): Bundle {
  return {
    wasm: readFileSync(BUILT_IN_WASM),
    site_files: [],
    replaced: [],
    literals: [],
    reads_every_value: false,
    time_zones: [],
  };
}

export function revisionOf({ wasm }: Bundle): string {
  return hash("sha256", wasm, "hex").slice(0, 16);
}

export function formatBundle(bundle: Bundle): string {
  return `${JSON.stringify({ format: FORMAT, version: VERSION, revision: revisionOf(bundle), ...bundle, wasm: Buffer.from(bundle.wasm).toString("base64") })}\n`;
}

export function readBundle(path: string): Bundle {
  const file = readJson(path);
  if (!isRecord(file) || file.format !== FORMAT)
    throw new InputError(`${path} is not a policy bundle; make one with hopgate policy build`);
  if (file.version !== VERSION)
    throw new InputError(`${path} is a bundle of another version of hopgate; build it again with this one`);
  const { wasm, site_files, replaced, literals, reads_every_value, time_zones } = file;
  if (
    typeof wasm === "string" &&
    isStringArray(site_files) &&
    isStringArray(replaced) &&
    isStringArray(literals) &&
    typeof reads_every_value === "boolean" &&
    isStringArray(time_zones)
  ) {
    const bundle = { wasm: Buffer.from(wasm, "base64"), site_files, replaced, literals, reads_every_value, time_zones };
    if (revisionOf(bundle) === file.revision) return bundle;
  }
  throw new InputError(`${path} is damaged; build it again`);
}
