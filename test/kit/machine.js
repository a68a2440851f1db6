// Scratch directories, ports and processes. Everything here stays on loopback.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export { sleep };
export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const MAIN = join(ROOT, "dist/cli/main.js");

/** Under Jest, the global setup has made the parent directory, and the teardown removes it. */
function scratchRoot() {
  if (!process.env.HOPGATE_TEST_DIR) {
    const directory = (process.env.HOPGATE_TEST_DIR = realpathSync(mkdtempSync(join(tmpdir(), "hopgate-test-"))));
    process.on("exit", () => rmSync(directory, { recursive: true, force: true }));
  }
  return process.env.HOPGATE_TEST_DIR;
}

export function scratch(files = {}) {
  return writeFiles(mkdtempSync(join(scratchRoot(), "t")), files);
}

export function writeFiles(directory, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(
      join(directory, path),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  }
  return directory;
}

export async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

export async function freePort() {
  const server = createServer();
  const port = await listening(server);
  await once(server.close(), "close");
  return port;
}

export const onPath = (program) =>
  process.env.PATH.split(delimiter)
    .map((directory) => join(directory, program))
    .find((path) => existsSync(path));

export function run(command, args, { env, ...options } = {}) {
  return new Promise((resolve) => {
    execFile(
      command,
      args,
      { timeout: 300_000, maxBuffer: 1 << 28, env: { ...process.env, ...env }, ...options },
      (error, stdout, stderr) => {
        resolve({
          status: error ? (error.code ?? error.signal) : 0,
          stdout,
          stderr,
          get json() {
            return JSON.parse(stdout);
          },
        });
      },
    );
  });
}

export const cli = (args, options) => run(process.execPath, [MAIN, ...args], { cwd: scratchRoot(), ...options });

export async function eventually(check, seconds = 20) {
  for (const deadline = Date.now() + seconds * 1000; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
