// with-tools.mjs TOOL... -- COMMAND...: runs the command with those tools on PATH. Outside CI, one that ends in ? may be missing.
import { spawnSync } from "node:child_process";
import { delimiter } from "node:path";
import { provide } from "./tools.mjs";

const args = process.argv.slice(2);
const [command, ...rest] = args.slice(args.indexOf("--") + 1);
const paths = process.env.PATH.split(delimiter);

for (const wanted of args.slice(0, args.indexOf("--"))) {
  try {
    const directory = await provide(wanted.replace("?", ""));
    if (!paths.includes(directory)) paths.unshift(directory);
  } catch (error) {
    const optional = wanted.endsWith("?") && !process.env.CI;
    console.error(optional ? `Some tests will be skipped. To run them: ${error.message}` : error.message);
    if (!optional) process.exit(2);
  }
}
// A tool's directory may hold another node.
const { status } = spawnSync(command === "node" ? process.execPath : command, rest, {
  stdio: "inherit",
  env: { ...process.env, PATH: paths.join(delimiter) },
});
process.exit(status ?? 1);
