// The least that any proxy which asks a service can do: before it passes a message on, it waits for one HTTP request.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { PooledHttp } from "../../dist/sdk/client/pooled-http.js";

const TIMEOUT_MS = 5000;
const [url, body, command, ...args] = process.argv.slice(2);
const http = new PooledHttp(url, undefined, TIMEOUT_MS);
const server = spawn(command, args, { stdio: ["pipe", "pipe", "ignore"] });

server.stdout.pipe(process.stdout);
for await (const line of createInterface(process.stdin)) {
  await http.exchange({ method: "POST", path: "/", headers: {}, body }, TIMEOUT_MS);
  server.stdin.write(`${line}\n`);
}
server.stdin.end();
await http.close();
