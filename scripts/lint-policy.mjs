// The gates and the site rules read different inputs, so each is checked against its own schema.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { siteInputSchema } from "../dist/core/policy/input.js";

const directory = mkdtempSync(join(tmpdir(), "hopgate-lint-"));
const examplesSchema = join(directory, "site.json");
writeFileSync(examplesSchema, JSON.stringify(siteInputSchema(["Europe/Berlin"])));
const onlyRego = ["--ignore", "*.yaml", "--ignore", "*.json"];

const failed = [
  [
    "opa",
    "check",
    "--strict",
    "--schema",
    "policies/schemas/gates.json",
    "--ignore",
    "examples",
    "--ignore",
    "*_test.rego",
    ...onlyRego,
    "policies",
  ],
  [
    "opa",
    "check",
    "--strict",
    "--schema",
    examplesSchema,
    "--ignore",
    "*_test.rego",
    ...onlyRego,
    "policies/examples",
    "policies/lib",
  ],
  ["opa", "check", "--strict", ...onlyRego, "policies", "test/bench"],
  ["regal", "lint", "--config-file", "policies/.regal.yaml", "policies"],
].filter(
  ([command, ...args]) =>
    spawnSync(command, args, { stdio: "inherit", env: { ...process.env, REGAL_DISABLE_VERSION_CHECK: "1" } }).status !==
    0,
);
rmSync(directory, { recursive: true });
process.exit(failed.length > 0 ? 1 : 0);
