// Runs `hopgate sidecar` as its own process.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { MAIN, scratch } from "./machine.js";
import { TOKENS } from "./service.js";
import { newAgent } from "./tokens.js";

export class Sidecar {
  /** Its own log. */
  logged = [];

  /** `files` are written beside its configuration. */
  constructor(service, agentUrl, { identity = newAgent(), files, ...more } = {}) {
    Object.assign(this, identity);
    const config = {
      service: { url: service.url, token_file: "token" },
      agent: { id: identity.id, key_file: "key.json", url: agentUrl },
      listen: "127.0.0.1:0",
      outbound: "127.0.0.1:0",
      ...more,
    };
    this.dir = scratch({
      "sidecar.yaml": config,
      token: TOKENS.runtime,
      "key.json": identity.key.privateJwk,
      ...files,
    });
  }

  /** Resolves once it serves the agent. */
  async start(env) {
    const args = [MAIN, "sidecar", "--config", join(this.dir, "sidecar.yaml")];
    this.process = spawn(process.execPath, args, {
      stdio: ["ignore", "ignore", "pipe"],
      env: { ...process.env, ...env },
    });
    this.exited = once(this.process, "exit").then(([status]) => status);
    const { url, outbound } = await new Promise((resolve, reject) => {
      this.exited.then((status) =>
        reject(new Error(`the sidecar exited with ${status}: ${JSON.stringify(this.logged)}`)),
      );
      createInterface({ input: this.process.stderr }).on("line", (line) => {
        this.logged.push(line.startsWith("{") ? JSON.parse(line) : { text: line });
        if (this.logged.at(-1).msg === "listening") resolve(this.logged.at(-1));
      });
    });
    return Object.assign(this, { url, outbound });
  }

  stop(signal = "SIGTERM") {
    this.process?.kill(signal);
    return this.exited;
  }

  /** A request with `outbound` as the HTTP proxy. */
  async proxied(target, { body, headers, ...options } = {}) {
    const sent = request(this.outbound, { path: target, agent: false, headers, ...options }).end(body);
    const [response] = await once(sent, "response");
    return { status: response.statusCode, headers: response.headers, text: await text(response) };
  }

  async tunnel(target, headers) {
    const sent = request(this.outbound, { method: "CONNECT", path: target, headers, agent: false }).end();
    const [response, socket] = await once(sent, "connect");
    return { status: response.statusCode, socket: socket.on("error", () => undefined).resume() };
  }

  async metric(series) {
    const lines = (await (await fetch(`${this.url}/metrics`)).text()).split("\n");
    return Number(
      lines
        .find((line) => line.startsWith(series))
        .split(" ")
        .at(-1),
    );
  }
}
