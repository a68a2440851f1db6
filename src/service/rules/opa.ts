import { execFile } from "node:child_process";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { gunzipSync } from "node:zlib";
import { parseTar } from "nanotar";
import { codeOf, InputError, messageOf, Unavailable } from "../../core/base/errors.js";
import { HOST_CALL } from "../../core/builtins/host.js";
import type { Files } from "./source.js";

const TIMEOUT_MS = 30_000;
const MAX_MESSAGE_LENGTH = 10_000;

/** Runs `opa` in a scratch directory that holds `files`, so that its messages name them by their own paths. */
async function opa(args: string[], files: Files, output?: string): Promise<Buffer> {
  const cwd = await mkdtemp(join(tmpdir(), "hopgate-policy-"));
  try {
    for (const [path, text] of files) {
      await mkdir(dirname(join(cwd, path)), { recursive: true });
      await writeFile(join(cwd, path), text);
    }
    const { stdout } = await promisify(execFile)(process.env.HOPGATE_OPA ?? "opa", args, {
      cwd,
      timeout: TIMEOUT_MS,
      maxBuffer: 256 << 20,
      encoding: "buffer",
    });
    return output === undefined ? stdout : await readFile(join(cwd, output));
  } catch (error) {
    if (codeOf(error) === "ENOENT") {
      throw new Unavailable(
        "compiling Rego needs opa, which is not on PATH; install OPA 1.x, name it in HOPGATE_OPA, or give this server a policy_bundle",
      );
    }
    const { stdout, stderr, signal, killed } = error as {
      stdout?: Buffer;
      stderr?: Buffer;
      signal?: string;
      killed?: boolean;
    };
    if (killed)
      throw new InputError(
        `opa ${args[0]} did not finish within ${TIMEOUT_MS / 1000} seconds; put large values in a data.json`,
      );
    if (signal) throw new Unavailable(`opa ${args[0]} was ended by ${signal}; it may have run out of memory`);
    const said = `${stdout?.toString() ?? ""}${stderr?.toString() ?? ""}`.trim();
    throw said === ""
      ? new Unavailable(`opa could not run: ${messageOf(error)}`)
      : new InputError(said.slice(0, MAX_MESSAGE_LENGTH));
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

const ALL = ["--ignore", "*.json", "."];

/** Parses and type-checks `files`, with `input` held to `schema`. */
export async function checkRego(files: Files, schema: object): Promise<void> {
  await opa(["check", "--schema", "input.json", ...ALL], new Map([...files, ["input.json", JSON.stringify(schema)]]));
}

/** Each file's syntax tree, as OPA writes it in JSON. */
export async function parseRego(files: Files): Promise<Map<string, unknown>> {
  const query = "{path: rego.parse_module(path, text) | some path, text in input}";
  const trees = await opa(
    ["eval", "--strict-builtin-errors", "--format", "raw", "--input", "input.json", query],
    new Map([["input.json", JSON.stringify(Object.fromEntries(files))]]),
  );
  return new Map(Object.entries(JSON.parse(trees.toString()) as object));
}

let capabilities: string | undefined;

/** Declares the host's function, which only hopgate's own Rego calls: `checkRego` does not know it. */
async function capabilitiesWithHost(): Promise<string> {
  if (capabilities !== undefined) return capabilities;
  const current = JSON.parse((await opa(["capabilities", "--current"], new Map())).toString()) as {
    builtins: object[];
  };
  current.builtins.push({
    name: HOST_CALL,
    decl: { type: "function", args: [{ type: "any" }], result: { type: "string" } },
  });
  capabilities = JSON.stringify(current);
  return capabilities;
}

/** Compiles the rules that are marked as entry points, and `entrypoints`. */
export async function buildWasm(files: Files, entrypoints: string[] = []): Promise<Uint8Array<ArrayBuffer>> {
  const archive = await opa(
    [
      "build",
      "--target",
      "wasm",
      "--bundle",
      "--wasm-include-print",
      "--capabilities",
      "capabilities.json",
      ...entrypoints.flatMap((entry) => ["--entrypoint", entry]),
      "--output",
      "bundle.tar.gz",
      ...ALL,
    ],
    new Map([...files, ["capabilities.json", await capabilitiesWithHost()]]),
    "bundle.tar.gz",
  );
  const wasm = parseTar(gunzipSync(archive)).find(({ name }) => name.endsWith("policy.wasm"))?.data;
  if (!wasm) throw new Unavailable("opa built no policy.wasm");
  return new Uint8Array(wasm);
}
