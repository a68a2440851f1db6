// The command line of `hopgate mcp proxy`, servers to put behind it, and clients to put before it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { eventually, MAIN, ROOT, scratch } from "./machine.js";
import { TOKENS } from "./service.js";

const INFO = { name: "test", version: "1.0.0" };

/** Each generation of the official SDK. The second speaks 2026-07-28 to a server that does. */
export const SDKS = {
  1: { Stdio: Stdio1, newClient: (options) => new Client1(INFO, options) },
  2: { Stdio: Stdio2, newClient: (options) => new Client2(INFO, { versionNegotiation: { mode: "auto" }, ...options }) },
};

export const official = (name, ...args) => [
  process.execPath,
  join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`),
  ...args,
];

export const textOf = ({ content }) => content.map(({ text }) => text).join("\n");
export const fileOf = (value) => join(scratch({ "file.json": value }), "file.json");

/** As a stdio transport takes it. `server` is a command or a URL; `chain` and `tools` may be files. */
export function proxyOf(service, { chain, tools, server, options = [], env }) {
  const files = ["--tools", typeof tools === "string" ? tools : fileOf(tools)];
  files.push("--chain", typeof chain === "string" ? chain : fileOf(chain.tokens));
  const behind = Array.isArray(server) ? ["--", ...server] : ["--upstream", server];
  return {
    command: process.execPath,
    args: [MAIN, "mcp", "proxy", ...files, ...options, ...behind],
    env: { HOPGATE_URL: service.url, HOPGATE_TOKEN: TOKENS.runtime, ...env },
    stderr: "ignore",
  };
}

/** A server that does as each call's arguments say, and writes down each line that it gets. */
export function scriptedServer() {
  const log = join(scratch({ log: "" }), "log");
  return {
    command: [process.execPath, join(ROOT, "test/kit/scripted-mcp-server.mjs"), log],
    received: () => readFileSync(log, "utf8").split("\n").filter(Boolean),
  };
}

/** A client that can say what the official ones would not. */
export class RawClient {
  lines = [];
  stderr = "";
  #ids = 0;

  constructor({ command, args, env }) {
    this.process = spawn(command, args, { env: { ...process.env, ...env } });
    this.exited = once(this.process, "close").then(([status]) => status);
    this.process.stdin.on("error", () => undefined);
    this.process.stderr.on("data", (chunk) => (this.stderr += chunk));
    createInterface({ input: this.process.stdout }).on("line", (line) => this.lines.push(line));
  }

  send(message) {
    const text = typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message });
    this.process.stdin.write(`${text}\n`);
  }

  /** The first message that `wanted` is true of. */
  next(wanted) {
    return eventually(() => {
      const message = this.lines.map((line) => JSON.parse(line)).find(wanted);
      if (!message) throw new Error(`no such message in ${this.lines.join("\n").slice(0, 2000)}\n${this.stderr}`);
      return message;
    });
  }

  answerTo(id) {
    return this.next((message) => message.id === id && !message.method);
  }

  request(method, params) {
    const id = `r${++this.#ids}`;
    this.send({ id, method, params });
    return this.answerTo(id);
  }

  call(name, args, rest) {
    return this.request("tools/call", { name, arguments: args, ...rest });
  }

  close() {
    this.process.kill();
    return this.exited;
  }
}
