import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ClientFactory } from "@a2a-js/sdk/client";
import { StreamableHTTPClientTransport as Http2 } from "@modelcontextprotocol/client";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { describe, expect, test } from "@jest/globals";
import { cardAt, eventsOf, messageOf, openHost, paramsOf, post, rpc, said, startAgent } from "../kit/agents.js";
import { afterThisTest, serviceForAll } from "../kit/lifecycle.js";
import { eventually, ROOT, scratch, sleep } from "../kit/machine.js";
import { official, scriptedServer, SDKS, textOf } from "../kit/mcp.js";
import { modernServer, TOOLS } from "../kit/modern-mcp-server.mjs";
import { TOKENS } from "../kit/service.js";
import { deploy } from "./deploy.js";

const data = scratch({ "open/a.txt": "open", "secret/b.txt": "secret" });
const service = serviceForAll({ filesystem_roots: [data] });
const DELEGATING = ["crm.read", "docs.*", "task:delegate"];

describe("peers", () => {
  const peerOf = ({ url, id }, more) => ({ peers: { writer: { url, to: id, scopes: ["docs.write"], ...more } } });
  const plainClientOf = ({ outbound }) => new ClientFactory().createFromUrl(`${outbound}/a2a/writer/`);

  test("the SDK's plain client streams from a peer as it works, for longer than a token lasts", async () => {
    let goOn;
    const work = async ({ use, tell }) => {
      tell("begun");
      await Promise.all([new Promise((resolve) => (goOn = resolve)), sleep(2500)]);
      return [await use("docs.write"), await use("crm.read")];
    };
    const writer = await startAgent(service, { work });
    const { sidecar, begin } = await deploy(service, {
      ...peerOf(writer, { ttl_s: 2, headers_file: "h" }),
      files: { h: "X-Key: k\r\n" },
    });
    const client = await plainClientOf(sidecar);
    await begin(DELEGATING);
    const stream = client.sendMessageStream(messageOf());
    const [{ value: task }, { value: begun }] = [await stream.next(), await stream.next()];
    expect(said(begun.payload.value)).toBe("begun");
    goOn();
    expect(said((await eventsOf(stream)).at(-1))).toEqual(["ok", "scope_not_granted"]);
    expect(said(await client.getTask({ id: task.payload.value.id }))).toHaveLength(2);
    expect(new Set(writer.host.seen.map(({ headers }) => headers["x-key"]))).toEqual(new Set(["k"]));
  });

  test("a peer with no guard, on 0.3, echoes no chain to the agent, which asks in a proxy's form", async () => {
    const writer = await startAgent(undefined, { versions: ["0.3"] });
    const { sidecar, begin } = await deploy(service, peerOf(writer));
    await begin(DELEGATING);
    const { url } = await cardAt(`${sidecar.outbound}/a2a/writer`, {});
    const message = { kind: "message", messageId: "m", role: "user", parts: [{ kind: "text", text: "Hello" }] };
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "message/send",
      params: { message, configuration: { blocking: true } },
    });
    const { text } = await sidecar.proxied(url, {
      method: "POST",
      body,
      headers: { host: new URL(url).host, "content-type": "application/json" },
    });
    expect(JSON.stringify(writer.requests[0].userMessage)).toContain("eyJ");
    expect([JSON.parse(text).result.history.length > 0, text.includes("eyJ")]).toEqual([true, false]);
  });

  test("one user's task cannot read what another's handed over, and a refusal has its codes", async () => {
    const { sidecar, caller, begin } = await deploy(service, peerOf(await startAgent(service)));
    const url = `${sidecar.outbound}/a2a/writer/jsonrpc`;
    const [alice, bob] = [
      await begin(DELEGATING),
      await begin(["crm.read"], {}, {}, caller.under({ sub: "acct:bob@acme.example" })),
    ];
    const { id } = (await rpc(url, "SendMessage", paramsOf(), alice.headers)).result.task;
    expect((await rpc(url, "GetTask", { id }, bob.headers)).error.code).toBe(-32001);
    expect((await rpc(url, "GetTask", { id })).error.message).toContain("no_task");
    expect((await post(url.replace("jsonrpc", "rest/message:send"), paramsOf(), bob.headers)).status).toBe(403);
  });

  test("a peer that is not up yet is an outage, until it is", async () => {
    const host = await openHost();
    const writer = { url: host.url, id: "spiffe://acme.example/writer" };
    const { sidecar } = await deploy(service, peerOf(writer));
    expect((await cardAt(`${sidecar.outbound}/a2a/writer`)).error.message).toMatch(/writer cannot be used: .*HTTP 404/);
    await startAgent(undefined, { host });
    expect((await cardAt(`${sidecar.outbound}/a2a/writer`)).name).toBe("Clerk");
    expect((await cardAt(`${sidecar.outbound}/a2a/writers`)).error.message).toContain("nothing at this path");
  });
});

describe("MCP servers", () => {
  async function connect(generation, { outbound }, { headers, ...options } = {}) {
    const client = SDKS[generation].newClient(options);
    const Transport = generation === 1 ? Http1 : Http2;
    await client.connect(new Transport(new URL(`${outbound}/mcp/tools`), { requestInit: { headers } }));
    afterThisTest(() => client.close());
    return client;
  }
  const serving = (command, tools) => ({
    mcp: { tools: { command, tools: "map.json" } },
    files: { "map.json": { tools } },
  });

  test.each([1, 2])(
    "the official client %i lists the filesystem server's tools at its start, and uses them under its tasks",
    async (generation) => {
      const { sidecar, begin } = await deploy(service, {
        mcp: { tools: { command: official("filesystem", data), tools: "filesystem" } },
      });
      const client = await connect(generation, sidecar);
      const names = async () => (await client.listTools()).tools.map(({ name }) => name);
      const read = async (path, _meta) =>
        textOf(await client.callTool({ name: "read_text_file", arguments: { path: join(data, path) }, _meta }));
      expect([await names(), await read("open/a.txt")]).toEqual([
        expect.arrayContaining(["write_file"]),
        expect.stringContaining("no_task"),
      ]);
      const wide = await begin([`fs:read:${data}`]);
      await begin([`fs:read:${data}/open`]);
      expect(await names()).not.toContain("write_file");
      expect([await read("open/a.txt"), await read("secret/b.txt"), await read("secret/b.txt", wide.headers)]).toEqual([
        "open",
        expect.stringContaining("scope_not_granted"),
        "secret",
      ]);
      writeFileSync(join(data, "open/large.txt"), "x".repeat(3 << 20));
      expect(await read("open/large.txt")).toHaveLength(3 << 20);
    },
  );

  test("progress and a server's own requests pass, and the server has no token", async () => {
    const names = ["trigger-long-running-operation", "trigger-sampling-request", "get-env"];
    const config = serving(
      official("everything"),
      Object.fromEntries(names.map((name) => [name, { scope: "docs.read" }])),
    );
    const { sidecar, begin } = await deploy(service, config, { env: { RENAMED: TOKENS.runtime, KEPT: "kept" } });
    await begin(["docs.read"]);
    const client = await connect(1, sidecar, { capabilities: { sampling: {} } });
    client.setRequestHandler(CreateMessageRequestSchema, () => ({
      model: "m",
      role: "assistant",
      content: { type: "text", text: "sampled" },
    }));
    const steps = [];
    await client.callTool({ name: names[0], arguments: { duration: 0.3, steps: 3 } }, undefined, {
      onprogress: ({ progress }) => steps.push(progress),
    });
    expect(steps.slice(0, 2)).toEqual([1, 2]);
    expect(textOf(await client.callTool({ name: names[1], arguments: { prompt: "p" } }))).toContain("sampled");
    const env = JSON.parse(textOf(await client.callTool({ name: names[2], arguments: {} })));
    expect([env.KEPT, env.RENAMED]).toEqual(["kept", undefined]);
  });

  test("stateless clients that use the same ids each get their own answers", async () => {
    const { sidecar, begin } = await deploy(
      service,
      serving([process.execPath, join(ROOT, "test/kit/modern-mcp-server.mjs")], TOOLS),
    );
    await begin(["net:egress:*"]);
    const clients = [await connect(2, sidecar), await connect(2, sidecar)];
    expect(clients.map((client) => client.getNegotiatedProtocolVersion())).toEqual(["2026-07-28", "2026-07-28"]);
    const urls = ["https://a.example/", "https://b.example/"];
    const results = await Promise.all(
      clients.map((client, n) => client.callTool({ name: "visit", arguments: { url: urls[n] } })),
    );
    expect(results.map(textOf)).toEqual(urls.map((url) => `visited ${url}`));
  });

  test("a stateless client hears its own progress, and cancels by leaving", async () => {
    const events = [];
    const host = await openHost();
    host.app.all("/mcp", toNodeHandler(createMcpHandler(() => modernServer(events))));
    const config = {
      mcp: { tools: { url: `${host.url}/mcp`, tools: "map.json" } },
      files: { "map.json": { tools: TOOLS } },
    };
    const { sidecar, begin } = await deploy(service, config);
    await begin(["jobs.wait"]);
    const [client, leave] = [await connect(2, sidecar), new AbortController()];
    await expect(
      client.callTool({ name: "wait" }, { signal: leave.signal, onprogress: () => leave.abort() }),
    ).rejects.toThrow(/abort/i);
    await eventually(() => expect(events).toEqual(["cancelled"]));
  });

  test("a server that dies ends its session, and what is no message is refused", async () => {
    const server = scriptedServer();
    const { sidecar, begin } = await deploy(service, serving(server.command, { act: { scope: "docs.read" } }));
    const task = await begin(["docs.read"]);
    const url = `${sidecar.outbound}/mcp/tools`;
    for (const body of ["", "[]", "{}", { jsonrpc: "2.0", id: 1, method: "tools/list" }])
      expect((await post(url, body)).status).toBe(400);
    const session = { "mcp-session-id": (await rpc(url, "initialize", {})).headers.get("mcp-session-id") };
    const dying = await rpc(url, "tools/call", { name: "act", arguments: { exit: 3 }, _meta: task.headers }, session);
    expect(dying.error.message).toContain("exited with status");
    expect(server.received().join()).not.toContain(task.handle);
    await eventually(async () => expect((await rpc(url, "ping", {}, session)).status).toBe(404));
  });
});
