// The official clients and servers, with the proxy between them or the guard in the client's process.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { Hopgate } from "../../../dist/sdk/index.js";
import { guardTransport } from "../../../dist/sdk/mcp/index.js";
import { afterThisTest, serviceForAll } from "../../kit/lifecycle.js";
import { cli, eventually, listening, ROOT, scratch } from "../../kit/machine.js";
import { fileOf, official, proxyOf, SDKS, textOf } from "../../kit/mcp.js";
import { modernServer, TOOLS } from "../../kit/modern-mcp-server.mjs";
import { TOKENS } from "../../kit/service.js";

const BIG = "0123456789".repeat(1_000_000);
const data = scratch({ "docs/a.txt": "first", "docs/big.txt": BIG, "work/.keep": "", "secrets/key": "hidden" });
symlinkSync("../secrets/key", `${data}/docs/leak`);
// The server opens this entry when it is asked for the composed spelling.
symlinkSync("../secrets/key", `${data}/docs/cafe\u0301`);
const service = serviceForAll({ filesystem_roots: [data] });

const gateOf = ({ holder }) =>
  new Hopgate({
    url: service.url,
    token: TOKENS.runtime,
    agent: { id: holder.id, key: holder.key.privateJwk },
    onToolRefusal: () => undefined,
  });

const DOORS = {
  "the proxy": (sdk, setUp) => new sdk.Stdio({ ...proxyOf(service, setUp), maxBufferSize: 64 << 20 }),
  guardTransport(sdk, { chain, tools, server, env }) {
    const [command, ...args] = server;
    const transport = Array.isArray(server)
      ? new sdk.Stdio({ command, args, env, stderr: "ignore", maxBufferSize: 64 << 20 })
      : new StreamableHTTPClientTransport(new URL(server));
    return guardTransport(gateOf(chain), transport, { tools, task: { chain: chain.tokens } });
  },
};

async function connect(transport, client) {
  afterThisTest(() => client.close());
  await client.connect(transport);
  client.run = async (name, args) => textOf(await client.callTool({ name, arguments: args }));
  client.names = async () => (await client.listTools()).tools.map(({ name }) => name).sort();
  return client;
}

async function serveHttp(handle) {
  const server = createServer(handle);
  afterThisTest(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${await listening(server)}/mcp`;
}

const MODERN = [process.execPath, join(ROOT, "test/kit/modern-mcp-server.mjs")];
const modernHttp = (events) => serveHttp(toNodeHandler(createMcpHandler(() => modernServer(events))));

describe.each(Object.entries(DOORS))("through %s", (_, door) => {
  const open = (generation, setUp, client = SDKS[generation].newClient()) =>
    connect(door(SDKS[generation], setUp), client);

  test.each([1, 2])("generation %i reads and writes only what is granted", async (generation) => {
    const chain = service.chain.grant([`fs:read:${data}/docs`, `fs:write:${data}/work`]);
    const client = await open(generation, { chain, tools: "filesystem", server: official("filesystem", data) });
    const file = `${data}/work/${randomUUID()}`;
    expect(await client.run("read_text_file", { path: `${data}/docs/a.txt` })).toBe("first");
    expect((await client.run("read_text_file", { path: `${data}/docs/big.txt` })) === BIG).toBe(true);
    await client.run("write_file", { path: file, content: BIG.slice(0, 2_000_000) });
    expect(readFileSync(file, "utf8")).toHaveLength(2_000_000);
    for (const path of [`${data}/docs/leak`, `${data}/docs/caf\u00e9`, `${data}/secrets/key`])
      expect(await client.run("read_text_file", { path })).toMatch(/was not run.*scope_not_granted/);
    for (const path of ["secrets/key", "~/key"])
      expect(await client.run("read_text_file", { path })).toMatch(/not an absolute path.*unresolvable/);
    expect(await client.run("edit_file", { path: file, edits: [] })).toMatch(/fs:read.* is not granted/);
    expect(await client.run("directory_tree", { path: `${data}/docs` })).toMatch(/outside the grant/);
  });

  test("progress, sampling, subscriptions and tasks of the everything server pass", async () => {
    const tools = Object.fromEntries(
      ["trigger-long-running-operation", "trigger-sampling-request", "simulate-research-query"].map((name) => [
        name,
        { scope: "demo.run" },
      ]),
    );
    const client = SDKS[1].newClient({ capabilities: { sampling: {} } });
    client.setRequestHandler(types.CreateMessageRequestSchema, () => ({
      model: "m",
      role: "assistant",
      content: { type: "text", text: "sampled words" },
    }));
    const map = { tools, methods: { "resources/list": "demo.list", "resources/read": "demo.read" } };
    const chain = service.chain.grant(["demo.run", "demo.list"]);
    await open(1, { chain, tools: map, server: official("everything") }, client);

    expect(Object.keys(client.getServerCapabilities())).not.toContain("prompts");
    const progress = [];
    const slow = { name: "trigger-long-running-operation", arguments: { duration: 0.6, steps: 3 } };
    await client.callTool(slow, undefined, { onprogress: (note) => progress.push(note.progress) });
    expect(progress.slice(0, 2)).toEqual([1, 2]);
    await eventually(async () => expect(await client.names()).toEqual(Object.keys(tools).sort()));
    expect(await client.run("trigger-sampling-request", { prompt: "a" })).toContain("sampled words");
    const [{ uri }] = (await client.listResources()).resources;
    await expect(client.readResource({ uri })).rejects.toThrow(/demo.read is not granted/);

    const params = { name: "simulate-research-query", arguments: { topic: "a" }, task: {} };
    const { task } = await client.request({ method: "tools/call", params }, types.CreateTaskResultSchema);
    expect(await client.experimental.tasks.getTask(task.taskId)).toMatchObject({ status: "working" });
    await expect(client.experimental.tasks.getTask("guessed")).rejects.toThrow(/unknown_task/);
  });

  test.each([
    ["stdio", () => MODERN],
    ["HTTP", modernHttp],
  ])("over %s with no handshake, a call that asks for input is debited once", async (_, serve) => {
    const constraints = [{ key: "max_amount", max_lifetime: 10, scope: "pay.send" }];
    const chain = service.chain.grant(["pay.send", "net:egress:a.example"], { constraints });
    const client = SDKS[2].newClient({ capabilities: { elicitation: {} } });
    client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { sure: true } }));
    await open(2, { chain, tools: { tools: TOOLS }, server: await serve() }, client);
    expect(client.getNegotiatedProtocolVersion()).toBe("2026-07-28");
    expect(await client.listTools()).toMatchObject({ tools: [{ name: "visit" }, { name: "pay" }] });
    expect([await client.run("pay", { amount: 6 }), await client.run("pay", { amount: 4 })]).toEqual([
      "paid 6",
      "paid 4",
    ]);
    expect(await client.run("pay", { amount: 1 })).toContain("ceiling_exceeded");
    // Over HTTP the server compares the URL with its header.
    expect(await client.run("visit", { url: "A.example/é" })).toBe("visited https://a.example/%C3%A9");
  });

  test("over HTTP with no handshake, cancelling a call stops it", async () => {
    const events = [];
    const chain = service.chain.grant(["jobs.wait"]);
    const client = await open(2, { chain, tools: { tools: TOOLS }, server: await modernHttp(events) });
    const stop = new AbortController();
    await expect(
      client.callTool({ name: "wait" }, { signal: stop.signal, onprogress: () => stop.abort() }),
    ).rejects.toThrow();
    await eventually(() => expect(events).toEqual(["cancelled"]));
  });
});

test("the shipped map has each tool of the filesystem server", async () => {
  const chain = service.chain.grant(["fs:read:*", "fs:write:*", "files.list_roots"]);
  const server = official("filesystem", data);
  const client = await connect(
    DOORS["the proxy"](SDKS[1], { chain, tools: "filesystem", server }),
    SDKS[1].newClient(),
  );
  const { json } = await cli(["mcp", "map", "--json", "--", ...server]);
  expect(await client.names()).toEqual(Object.keys(json.tools).sort());
  expect(json.tools.move_file.resources).toEqual({
    source: ["fs:read", "fs:write"],
    destination: ["fs:read", "fs:write"],
  });
});

test("a draft of the memory server works as it is printed, and each tool needs its own scope", async () => {
  const file = join(scratch(), "memory.jsonl");
  const { stdout } = await cli(["mcp", "map", "--", ...official("memory")]);
  const setUp = {
    chain: service.chain.grant(["mcp.memory_server.read_graph"]),
    tools: join(scratch({ "map.yaml": `\uFEFF${stdout.replaceAll("\n", "\r\n")}` }), "map.yaml"),
    server: official("memory"),
    env: { MEMORY_FILE_PATH: file },
  };
  const client = await connect(DOORS["the proxy"](SDKS[2], setUp), SDKS[2].newClient());
  expect(await client.run("read_graph", {})).toContain('"entities": []');
  const entities = [{ name: "a", entityType: "b", observations: [] }];
  expect(await client.run("create_entities", { entities })).toContain("scope_not_granted");
  expect([await client.names(), existsSync(file)]).toEqual([["read_graph"], false]);
});

test("the server's environment has none of hopgate's credentials, under any name", async () => {
  const setUp = {
    chain: service.chain.grant(["demo.env"]),
    tools: { tools: { "get-env": { scope: "demo.env" } } },
    server: official("everything"),
    env: { COPY: `Bearer ${TOKENS.runtime}`, ITS_OWN: "kept" },
  };
  const client = await connect(DOORS["the proxy"](SDKS[1], setUp), SDKS[1].newClient());
  const seen = await client.run("get-env", {});
  expect([/HOPGATE|runtime-token/.test(seen), JSON.parse(seen).ITS_OWN]).toEqual([false, "kept"]);
});

test.each([1, 2])("generation %i hears that the tools changed when the chain does", async (generation) => {
  const chain = fileOf(service.chain.grant(["pay.send"]).tokens);
  const lists = [];
  const listChanged = { tools: { debounceMs: 0, onChanged: (_, tools) => lists.push(tools?.map(({ name }) => name)) } };
  const transport = DOORS["the proxy"](SDKS[generation], { chain, tools: { tools: TOOLS }, server: MODERN });
  const client = await connect(transport, SDKS[generation].newClient({ listChanged }));
  expect(await client.names()).toEqual(["pay"]);
  writeFileSync(chain, JSON.stringify(service.chain.grant(["jobs.wait"]).tokens));
  await eventually(() => expect(lists.at(-1)).toEqual(["wait"]));
});

test("over HTTP with a session, headers are sent, lists change, a call is cancelled and the session ends", async () => {
  const events = [];
  const server = modernServer(events);
  const onsessionclosed = () => events.push("closed");
  const session = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessionclosed });
  await server.connect(session);
  const url = await serveHttp((request, response) =>
    request.headers.authorization === "Bearer upstream"
      ? session.handleRequest(request, response)
      : response.writeHead(401).end(),
  );
  const setUp = { chain: service.chain.grant(["jobs.wait"]), tools: { tools: TOOLS }, server: url };
  await expect(connect(DOORS["the proxy"](SDKS[1], setUp), SDKS[1].newClient())).rejects.toThrow(/401.*headers file/);

  const options = ["--headers-file", join(scratch({ headers: "Authorization: Bearer upstream\r\n" }), "headers")];
  const client = await connect(DOORS["the proxy"](SDKS[1], { ...setUp, options }), SDKS[1].newClient());
  let changes = 0;
  client.setNotificationHandler(types.ToolListChangedNotificationSchema, () => void changes++);
  await eventually(() => [server.sendToolListChanged(), expect(changes).toBeGreaterThan(0)]);
  const stop = new AbortController();
  const waiting = client.callTool({ name: "wait" }, undefined, { signal: stop.signal, onprogress: () => stop.abort() });
  await expect(waiting).rejects.toThrow();
  await eventually(() => expect(events).toEqual(["cancelled"]));
  await client.close();
  await eventually(() => expect(events).toEqual(["cancelled", "closed"]));
});

test("a client that tasks share judges each request under the task that makes it, and none outside a task", async () => {
  const reader = service.chain.grant([`fs:read:${data}/docs`]);
  const other = service.chain.grant(["crm.read"], { to: reader.holder });
  const gate = gateOf(reader);
  const [command, ...args] = official("filesystem", data);
  const stdio = new SDKS[2].Stdio({ command, args, stderr: "ignore" });
  expect(() => guardTransport(gate, stdio, { tools: "filesystem", task: gate.task })).toThrow(/task is undefined/);
  const client = await connect(guardTransport(gate, stdio, { tools: "filesystem" }), SDKS[2].newClient());
  const read = () => client.run("read_text_file", { path: `${data}/docs/a.txt` });
  expect(
    await Promise.all([...[reader, other].map(({ tokens }) => gate.run({ chain: tokens }, read)), read()]),
  ).toEqual(["first", expect.stringContaining("scope_not_granted"), expect.stringContaining("no_task")]);
});
