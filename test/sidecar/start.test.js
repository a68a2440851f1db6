import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { cardAt, openHost, serve, startAgent } from "../kit/agents.js";
import { afterThisTest, serviceForAll } from "../kit/lifecycle.js";
import { cli, eventually, freePort, writeFiles } from "../kit/machine.js";
import { Sidecar } from "../kit/sidecar.js";
import { newKey } from "../kit/tokens.js";
import { startSidecar } from "./deploy.js";

const service = serviceForAll();
const AGENT = "http://127.0.0.1:9";
const PEER = { url: AGENT, to: "spiffe://acme.example/writer", scopes: ["docs.write"] };
const statusOf = async (url) => (await fetch(url)).status;

test.each([
  [{ max_task: 1 }, "max_task is not a known member; did you mean max_tasks?"],
  [{ max_tasks: 0 }, "max_tasks must be"],
  [{ login: "yes" }, "login must be"],
  [{ version: 2 }, "version must be"],
  [{ outbound: "0.0.0.0:4101" }, "it must be on loopback"],
  [{ listen: "0.0.0.0:4100" }, "the card needs public_url"],
  [{ public_url: "https://me:secret@agent.example" }, "no credentials"],
  [{ service: { url: AGENT } }, "service needs one of token_file, token_env"],
  [{ service: { url: AGENT, token_env: "NOT_SET" } }, "NOT_SET is not set"],
  [{ files: { token: "\n" } }, "token_file is empty"],
  [{ files: { token: "not-a-token-of-any-client" } }, "the service does not take the sidecar's token"],
  [{ files: { "key.json": newKey().jwk } }, "it is a public key"],
  [{ narrow: { constraints: [{ key: "rows", maks: 1 }] } }, "narrow is not usable"],
  [{ webhook_hosts: ["*.example"] }, "webhook_hosts[0] is not usable"],
  [{ peers: [PEER] }, "peers must be"],
  [{ peers: { "a/b": PEER } }, "only letters, digits"],
  [{ peers: { writer: { ...PEER, scopes: ["a b"] } } }, "peers.writer is not usable"],
  [{ peers: { writer: { ...PEER, cert_file: "token" } } }, "cert and key must be given together"],
  [{ mcp: { files: { tools: "filesystem" } } }, "needs one of command, url"],
  [{ mcp: { files: { url: AGENT, tools: "missing.yaml" } } }, "missing.yaml"],
  [{ state_dir: "token" }, "state_dir must be a directory"],
])("%j is exit 2, with its cause", async (config, cause) => {
  const { status, stderr } = await cli(["sidecar"], { cwd: new Sidecar(service, AGENT, config).dir, timeout: 20_000 });
  expect([status, stderr]).toEqual([2, expect.stringContaining(cause)]);
  expect(stderr).not.toContain("secret");
});

test("a port that is taken is exit 2, and names its setting", async () => {
  const { dir } = new Sidecar(service, AGENT, { outbound: `127.0.0.1:${await serve(createServer())}` });
  expect((await cli(["sidecar"], { cwd: dir })).stderr).toContain("or change outbound");
});

test("it waits for an agent that starts later, and is ready only while the agent answers", async () => {
  const [host, port] = [await openHost(), await freePort()];
  let isDown = false;
  host.app.use((_, response, next) => (isDown ? response.status(500).end() : next()));
  const sidecar = new Sidecar(service, host.url, { listen: `127.0.0.1:${port}` });
  const file = join(sidecar.dir, "sidecar.yaml");
  writeFiles(sidecar.dir, { "sidecar.yaml": `\ufeff${readFileSync(file, "utf8").replaceAll(",", ",\r\n ")}` });
  afterThisTest(() => sidecar.stop());
  const started = sidecar.start();
  const url = `http://127.0.0.1:${port}`;
  await eventually(async () =>
    expect([await statusOf(`${url}/healthz`), await statusOf(`${url}/readyz`)]).toEqual([200, 503]),
  );
  expect((await cardAt(url)).error.message).toContain("has not started");
  await startAgent(undefined, { host });
  await started;
  expect(await statusOf(`${url}/readyz`)).toBe(200);
  isDown = true;
  await eventually(async () => expect(await statusOf(`${url}/readyz`)).toBe(503));
});

test("it is not ready while the service is down", async () => {
  const sidecar = await startSidecar({ url: `http://127.0.0.1:${await freePort()}` }, (await startAgent()).url);
  expect((await (await fetch(`${sidecar.url}/readyz`)).json()).error.message).toBe("The service gives no decisions");
});

test("an agent that serves only gRPC is named as the cause", async () => {
  const sidecar = new Sidecar(service, (await startAgent(undefined, { bindings: ["GRPC"] })).url);
  afterThisTest(() => sidecar.stop());
  sidecar.start().catch(() => undefined);
  await eventually(() => expect(sidecar.logged.at(-1).cause).toContain("gRPC is not supported"));
});
