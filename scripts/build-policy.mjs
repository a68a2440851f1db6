// Compiles policies/ into the WASM that ships, and writes the input schemas and the lists of checks and built-ins.
import { readFileSync, writeFileSync } from "node:fs";
import { GateInputSchema, siteInputSchema } from "../dist/core/policy/input.js";
import { compileGates, listEndpointChecks } from "./compile-gates.mjs";
import { listBuiltins } from "./list-builtins.mjs";

writeFileSync("policies/default.wasm", await compileGates());
writeFileSync("policies/schemas/gates.json", `${JSON.stringify(GateInputSchema, null, 2)}\n`);
writeFileSync("policies/schemas/site.json", `${JSON.stringify(siteInputSchema([]), null, 2)}\n`);
writeFileSync("policies/schemas/endpoint-checks.json", `${JSON.stringify(listEndpointChecks(), null, 2)}\n`);
writeFileSync(
  "docs/policy.md",
  readFileSync("docs/policy.md", "utf8").replace(/<!-- builtins -->.*<!-- \/builtins -->/s, listBuiltins),
);
