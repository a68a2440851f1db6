// Compiles policies/ into the WASM that ships, and writes the published input schemas and the list of endpoint checks.
import { writeFileSync } from "node:fs";
import { GateInputSchema, siteInputSchema } from "../dist/core/policy/input.js";
import { compileGates, listEndpointChecks } from "./compile-gates.mjs";

writeFileSync("policies/default.wasm", await compileGates());
writeFileSync("policies/schemas/gates.json", `${JSON.stringify(GateInputSchema, null, 2)}\n`);
writeFileSync("policies/schemas/site.json", `${JSON.stringify(siteInputSchema([]), null, 2)}\n`);
writeFileSync("policies/schemas/endpoint-checks.json", `${JSON.stringify(listEndpointChecks(), null, 2)}\n`);
