import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packagePath } from "../dist/core/base/files.js";
import { buildWasm } from "../dist/service/rules/opa.js";
import { builtInFiles, isRule, select } from "../dist/service/rules/source.js";

const WASM_OPT = createRequire(import.meta.url).resolve("binaryen/bin/wasm-opt");
// Node 20 does not inline WASM calls, and OPA's runtime is many small functions. This takes a tenth off an evaluation.
const INLINING = ["-O3", "--flexible-inline-max-function-size", "60", "--inline-functions-with-loops"];

/** What policies/default.wasm must hold. */
export async function compileGates() {
  const directory = mkdtempSync(join(tmpdir(), "hopgate-gates-"));
  const path = join(directory, "policy.wasm");
  try {
    writeFileSync(path, await buildWasm(select(await builtInFiles(), isRule)));
    execFileSync(process.execPath, [WASM_OPT, ...INLINING, path, "--output", path]);
    return readFileSync(path);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** What policies/schemas/endpoint-checks.json must hold. */
export function listEndpointChecks() {
  const query = "[object.filter(check, {`code`, `title`}) | some check in data.hopgate.endpoint.checklist.entries]";
  const files = ["--data", "policies/endpoint", "--data", "policies/lib", "--ignore", "*.yaml"];
  return JSON.parse(execFileSync("opa", ["eval", "--format", "raw", ...files, query], { cwd: packagePath("") }));
}
