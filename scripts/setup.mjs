// Installs and builds, unless that is done already. It uses nothing but Node, so it works on a fresh clone.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(...args) {
  const { status } = spawnSync(process.execPath, args, { stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

// Installing builds too, through the prepare script.
if (modified("node_modules/.package-lock.json") < modified("package-lock.json")) {
  console.error("Installing dependencies.");
  run(process.env.npm_execpath, "ci", "--include=dev", "--prefer-offline");
}
const sources = [
  "openapi.yaml",
  "tsconfig.json",
  ...readdirSync("src", { recursive: true }).map((path) => join("src", path)),
];
if (modified("dist/commonjs-types/package.json") < Math.max(...sources.map(modified))) run("scripts/build.mjs");
