// Runs the built product as its own process.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cli, MAIN, scratch } from "./machine.js";
import { assertConforms } from "./openapi.js";
import { Chain, newIssuer } from "./tokens.js";

export const TOKENS = {
  runtime: "runtime-token-0123456789",
  gateway: "gateway-token-0123456789",
  admin: "admin-token-0123456789",
};
export const hex = (text) => createHash("sha256").update(text).digest("hex");
export const client = (id, rest) => ({
  id,
  token_sha256: hex(TOKENS[id] ?? `${id}-token-0123456789`),
  roles: ["decide"],
  ...rest,
});

export class Service {
  dir = scratch();
  configFile = join(this.dir, "hopgate.json");
  stateDir = join(this.dir, "state");
  /** The service's own log. */
  logged = [];

  constructor(config = {}, issuer = newIssuer()) {
    this.issuer = issuer;
    this.chain = new Chain(issuer);
    this.configure({
      listen: "127.0.0.1:0",
      clock_tolerance_s: 1,
      clients: [
        client("runtime", { enforcer: true, acts_for: ["spiffe://acme.example/*", issuer.id] }),
        client("gateway"),
        client("admin", { roles: ["admin"] }),
      ],
      issuers: [{ iss: issuer.id, jwks: issuer.key.jwks }],
      local_agents: ["spiffe://acme.example/*"],
      ...config,
    });
  }

  configure(changes) {
    this.config = { ...this.config, ...changes };
    writeFileSync(this.configFile, JSON.stringify(this.config));
  }

  /** `launcher` is a command to run it under, such as taskset. `main` may be another version's. */
  async start({ launcher = [], env, main = MAIN } = {}) {
    const [command, ...args] = [...launcher, process.execPath, main, "serve", "--config", this.configFile];
    const child = (this.process = spawn(command, args, {
      detached: true,
      stdio: ["ignore", "ignore", "pipe"],
      env: { ...process.env, ...env },
    }));
    let rest = "";
    this.url = await new Promise((resolve, reject) => {
      child.on("close", (code) =>
        reject(new Error(`the service exited with ${code}: ${JSON.stringify(this.logged.slice(-5))}`)),
      );
      child.stderr.setEncoding("utf8").on("data", (chunk) => {
        const lines = (rest + chunk).split("\n");
        rest = lines.pop();
        for (const line of lines) {
          this.logged.push(line.startsWith("{") ? JSON.parse(line) : { text: line });
          if (this.logged.at(-1).msg === "listening") resolve(this.logged.at(-1).url);
        }
      });
    });
    return this;
  }

  get running() {
    return this.process?.exitCode === null && this.process.signalCode === null;
  }

  /** SIGKILL takes the workers down too, as a crash would. Resolves with the exit status. */
  async stop(signal = "SIGTERM") {
    if (!this.running) return undefined;
    const exited = once(this.process, "close");
    process.kill(signal === "SIGKILL" ? -this.process.pid : this.process.pid, signal);
    return (await exited)[0];
  }

  workerPids() {
    const { pid } = this.process;
    const listed =
      process.platform === "linux"
        ? readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8")
        : spawnSync("pgrep", ["-P", String(pid)], { encoding: "utf8" }).stdout;
    return listed.split(/\s/).filter(Boolean).map(Number);
  }

  logFiles() {
    return readdirSync(join(this.stateDir, "decisions"))
      .filter((name) => name.endsWith(".jsonl"))
      .sort()
      .map((name) => join(this.stateDir, "decisions", name));
  }

  cli(...args) {
    return cli([...args, "--config", this.configFile]);
  }

  /** Every answer is held to openapi.yaml. With several workers each call has its own connection, so that calls spread over them. */
  async call(method, path, body, token = TOKENS.admin, headers = {}) {
    const response = await fetch(this.url + path, {
      method,
      headers: {
        ...(this.config.workers && { connection: "close" }),
        ...(token && { authorization: `Bearer ${token}` }),
        ...headers,
      },
      body: typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(30_000),
    });
    const [type, text] = [response.headers.get("content-type") ?? "", await response.text()];
    const answer = type.includes("json") ? JSON.parse(text) : text;
    assertConforms(method, path, response.status, type, answer);
    return { status: response.status, headers: response.headers, body: answer };
  }

  post(request, token = TOKENS.runtime) {
    return this.call("POST", "/v1/decide", request, token);
  }

  async decide(request, token) {
    const { status, body } = await this.post(request, token);
    assert.equal(status, 200, JSON.stringify(body));
    return body;
  }

  /** The reasons as "gate/code", or "allow". */
  async outcome(request, token) {
    return outcomeOf(await this.decide(request, token));
  }

  async revoke(selector, token) {
    const { status, body } = await this.call("POST", "/v1/revocations", selector, token);
    assert.equal(status, 201, JSON.stringify(body));
    return body;
  }

  /** The value of the series that starts with `series`, or undefined. */
  async metric(series) {
    const line = (await this.call("GET", "/metrics")).body
      .split("\n")
      .find((candidate) => candidate.startsWith(series));
    return line && Number(line.split(" ").at(-1));
  }
}

export function outcomeOf({ allow, reasons }) {
  assert.equal(allow, reasons.length === 0);
  return allow ? "allow" : [...new Set(reasons.map(({ gate, code }) => `${gate}/${code}`))].join(" ");
}
