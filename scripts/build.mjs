// Generates the API's types, compiles the source, and adds what the compiler does not emit.
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import openapiTS, { astToString } from "openapi-typescript";
import { parse } from "yaml";

const copy = (from, to, wanted) =>
  cpSync(from, to, { recursive: true, filter: (path) => statSync(path).isDirectory() || wanted.test(path) });
const crediting = (name, licensePath) => ({
  js: `/*! This file includes ${name}.\n\n${readFileSync(licensePath, "utf8")}*/`,
});

writeFileSync(
  "src/core/api/generated.ts",
  astToString(await openapiTS(pathToFileURL("openapi.yaml"), { silent: true })),
);
rmSync("dist", { recursive: true, force: true });
try {
  // `npm run lint` checks the types. Here that would be most of a build, which an install from git runs twice.
  execFileSync(process.execPath, [createRequire(import.meta.url).resolve("typescript/bin/tsc"), "--noCheck"], {
    stdio: ["ignore", 2, 2],
  });
} catch {
  process.exit(1);
}
chmodSync("dist/cli/main.js", 0o755);
writeFileSync("dist/core/api/openapi.json", JSON.stringify(parse(readFileSync("openapi.yaml", "utf8"))));
copy("src/sdk/mcp/maps", "dist/sdk/mcp/maps", /\.yaml$/);

// A few of TypeBox's builders are used, and loading its 200 modules would be a fifth of a command's start.
await build({
  entryPoints: ["src/core/base/schema.ts"],
  outdir: "dist/core/base",
  bundle: true,
  format: "esm",
  sourcemap: true,
  banner: crediting("parts of TypeBox", "node_modules/@sinclair/typebox/license"),
});

// The console is one script, so that replicas of two versions cannot each serve a part of it.
rmSync("dist/console", { recursive: true });
await build({
  entryPoints: ["src/console/main.tsx", { in: "src/console/styles/console.css", out: "console" }],
  outdir: "dist/console",
  bundle: true,
  format: "esm",
  banner: crediting("Preact", "node_modules/preact/LICENSE"),
});
for (const name of ["index.html", "icon.svg"]) cpSync(`src/console/${name}`, `dist/console/${name}`);

// CommonJS projects load the same modules through require(); TypeScript wants their declarations marked as CommonJS.
for (const folder of ["sdk", "core"]) copy(`dist/${folder}`, `dist/commonjs-types/${folder}`, /\.d\.ts$/);
writeFileSync("dist/commonjs-types/package.json", '{ "type": "commonjs" }\n');
