// The official filesystem server and client: directly, through the proxy, with the guard in the client's process, and
// through a relay that judges nothing, which shows what the machine charges for the processes alone.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Hopgate } from "../../dist/sdk/index.js";
import { guardTransport } from "../../dist/sdk/mcp/index.js";
import { official, proxyOf, SDKS } from "../kit/mcp.js";
import { TOKENS } from "../kit/service.js";
import { ask, compare, data, extend, memoryMb, newService, parentOf, ROUNDS, timeEach, times } from "./harness.js";

const { Stdio, newClient } = SDKS[2];
const chain = extend(parentOf(0), 0);
const [command, ...args] = official("filesystem", data);
const reports = `${data}/reports/acme`;
writeFileSync(`${reports}/small.txt`, "a line of text\n".repeat(70));
writeFileSync(`${reports}/large.txt`, "a line of text\n".repeat(700_000));

// The host, the proxy, the server and the service share the cores, as they do on a laptop.
const service = await newService({ arguments: { "crm.read": ["rows"], "fs:read": [] } }).start();
const direct = () => new Stdio({ command, args, stderr: "ignore", maxBufferSize: 64 << 20 });
const agent = { id: chain.holder.id, key: chain.holder.key.privateJwk };
const gate = new Hopgate({ url: service.url, token: TOKENS.runtime, agent });
const setUp = { chain, tools: "filesystem", server: [command, ...args], options: ["--context", "tenant=acme"] };
const idle = fork(new URL("plain-agent.mjs", import.meta.url));
const [{ webUrl }] = await once(idle, "message");
const relay = [fileURLToPath(new URL("bare-relay.mjs", import.meta.url)), webUrl, JSON.stringify(ask("act", chain, 0))];
const transports = {
  unguarded: direct,
  proxy: () => new Stdio({ ...proxyOf(service, setUp), maxBufferSize: 64 << 20 }),
  guardTransport: () =>
    guardTransport(gate, direct(), { tools: "filesystem", task: { chain: chain.tokens, context: { tenant: "acme" } } }),
  "a bare relay": () =>
    new Stdio({ command: process.execPath, args: [...relay, command, ...args], maxBufferSize: 64 << 20 }),
};

async function connect(open) {
  const [client, transport, startedAt] = [newClient({ versionNegotiation: undefined }), open(), performance.now()];
  await client.connect(transport);
  await client.listTools();
  return { client, pid: transport.pid, startMs: performance.now() - startedAt };
}

const sides = {};
const calling = (count, name, given) => (side) =>
  timeEach(count, async () => assert.ok(!(await side.client.callTool({ name, arguments: given })).isError));
try {
  await compare("start and list the tools", transports, ROUNDS, async (open) => {
    const { client, startMs } = await connect(open);
    await client.close();
    return startMs;
  });
  for (const [name, open] of Object.entries(transports)) sides[name] = await connect(open);
  const small = (count) => calling(count, "read_text_file", { path: `${reports}/small.txt` });
  await compare("read 1 KB, just after the start", sides, 1, small(100));
  await compare("read 1 KB", sides, 15, small(1000));
  const paths = times(100, (n) => `${reports}/${n}.csv`);
  await compare("read 100 files", sides, 5, calling(50, "read_multiple_files", { paths }));
  const before = memoryMb(sides.proxy.pid, "VmRSS");
  await compare("read 10 MB", sides, 3, calling(1, "read_text_file", { path: `${reports}/large.txt` }));
  console.log(`the proxy's memory: ${before} MB, and at most ${memoryMb(sides.proxy.pid, "VmHWM")} with those`);
} finally {
  await Promise.all(Object.values(sides).map(({ client }) => client.close()));
  idle.disconnect();
  await service.stop();
}
