import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { packagePath } from "../base/files.js";
import type { Reads } from "./site-input.js";

type Wasm = Uint8Array<ArrayBuffer>;

/** A compiled policy, and what the service needs to know about its source. */
export interface Bundle {
  /** The shipped gates. */
  wasm: Wasm;
  /** The gates with the team's replacements. They are asked as well, so they can only refuse more. */
  edited_gates?: Wasm;
  /** The rules under `site/`. With none, the site gate is not asked. */
  site?: Wasm;
  /** The sets beside `deny` that some site rule adds to. */
  sets: ("warn" | "limit" | "mark" | "needs_approval")[];
  /** What the site rules can read of their input. The rest is not worked out. */
  inputs: Reads;
  /** The team's data files, as one document. */
  data: object;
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
    sets: [],
    inputs: {},
    data: {},
    site_files: [],
    replaced: [],
    literals: [],
    reads_every_value: false,
    time_zones: [],
  };
}

export function revisionOf({ wasm, edited_gates: edited, site, data }: Bundle): string {
  const hash = createHash("sha256").update(wasm);
  if (edited) hash.update(edited);
  if (site) hash.update(site).update(JSON.stringify(data));
  return hash.digest("hex").slice(0, 16);
}
