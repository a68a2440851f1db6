// Compiles policies/ into the WASM that ships, and writes the published input schemas.
import { writeFileSync } from "node:fs";
import { GateInputSchema, siteInputSchema } from "../dist/policy/input.js";
import { buildWasm } from "../dist/workbench/opa.js";
import { builtInFiles, isRule, select } from "../dist/workbench/source.js";

writeFileSync("policies/default.wasm", await buildWasm(select(await builtInFiles(), isRule)));
writeFileSync("policies/schemas/gates.json", `${JSON.stringify(GateInputSchema, null, 2)}\n`);
writeFileSync("policies/schemas/site.json", `${JSON.stringify(siteInputSchema([]), null, 2)}\n`);
