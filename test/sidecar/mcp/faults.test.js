// Clients and servers that break the protocol, and command lines that are wrong.
import { rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "@jest/globals";
import { draftMap } from "../../../dist/sidecar/mcp/draft-map.js";
import { afterThisTest, serviceForAll } from "../../kit/lifecycle.js";
import { cli, eventually, freePort, listening, scratch } from "../../kit/machine.js";
import { fileOf, proxyOf, RawClient, scriptedServer, textOf } from "../../kit/mcp.js";
import { TOKENS } from "../../kit/service.js";

const service = serviceForAll();
const MAP = { tools: { run: { scope: "jobs.run" }, visit: { resources: { url: "net:egress" } } } };

function start(setUp) {
  const server = scriptedServer();
  const chain = service.chain.grant(["jobs.run", "net:egress:a.example"]);
  const client = new RawClient(proxyOf(service, { chain, tools: MAP, server: server.command, ...setUp }));
  afterThisTest(() => client.close());
  return { client, received: server.received };
}

const outcomeOf = ({ result, error }) => error?.message ?? textOf(result);
const callText = (params, id = 1) => `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":${params}}`;

describe("a client", () => {
  test("gets an answer to whatever could be read in two ways, and the server gets none of it", async () => {
    const { client, received } = start();
    const refused = [
      [`[${callText('{"name":"run"}', "$ID")}]`, /batch/],
      [callText('{"name":"hidden","name":"run"}', "$ID"), /params.name is given twice/],
      [callText('{"name":"run","Name":"hidden"}', "$ID"), /both "name" and "Name"/],
      [callText('{"name":"run","arguments":{"n":9007199254740993}}', "$ID"), /would be rounded/],
      [callText('{"name":"visit","arguments":{"url":"a.example","URL":"b.example"}}', "$ID"), /differ only in case/],
      [callText('{"name":"run","arguments":{"items":[{"size":1,"\u017Fize":9}]}}', "$ID"), /differ only in case/],
      [callText('{"name":"run","arguments":[1]}', "$ID"), /must be an object/],
      [callText('{"name":["run"]}', "$ID"), /tool_not_mapped/],
      [callText('["run"]', "$ID"), /params an object/],
      ['{"id":$ID,"method":"tools/call","params":{"name":"run"}}', /jsonrpc/],
    ];
    for (const [id, [line, cause]] of refused.entries()) {
      client.send(line.replace("$ID", id));
      expect(outcomeOf(await client.answerTo(id))).toMatch(cause);
    }
    client.send("{");
    expect((await client.answerTo(null)).error.code).toBe(-32700);
    client.send({ method: "tools/call", params: { name: "run" } });
    client.send({ id: "never asked", result: {} });
    client.send({
      id: "last",
      method: "tools/call",
      Method: "admin/wipe",
      params: { name: "run", Arguments: { n: 1 } },
    });
    await client.answerTo("last");
    expect(received()).toEqual([callText('{"name":"run","arguments":{}}', '"last"')]);
  });

  test("cannot get a list unfiltered by its id, and a call that it cancels at once is not sent", async () => {
    const { client, received } = start();
    const cancel = '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}';
    const second = ['"tools/list"', '"ping"'].map((method) => `{"jsonrpc":"2.0","id":2,"method":${method}}`);
    client.send([callText('{"name":"run"}'), cancel, ...second].join("\n"));
    expect((await client.answerTo(2)).result.tools).toMatchObject([{ name: "run" }]);
    expect(client.lines.join()).toMatch(/still open/);
    expect(client.lines.join()).not.toMatch(/hidden/);
    expect(received()).toEqual([second[0]]);
  });

  test("gets one further round for each input_required, and none once it is revoked", async () => {
    const constraints = [{ key: "max_calls", max_lifetime: 2 }];
    const chain = service.chain.grant(["jobs.run"], { constraints });
    const { client } = start({ chain });
    const args = { result: { resultType: "input_required", requestState: "s" } };
    const goesThrough = async (rest, given = args) => (await client.call("run", given, rest)).result.isError !== true;
    expect([await goesThrough(), await goesThrough({ requestState: "forged" })]).toEqual([true, true]);
    expect(await goesThrough({ requestState: "s" })).toBe(true);
    expect([await goesThrough(), await goesThrough({ requestState: "s" }, { ...args, n: 1 })]).toEqual([false, false]);
    await service.revoke({ grantee: chain.holder.id });
    expect(outcomeOf(await client.call("run", args, { requestState: "s" }))).toMatch(/revoked/);
  });

  test("reaches a server's task only for the principal that started it, and nothing once its chain is removed", async () => {
    const chain = fileOf(service.chain.grant(["jobs.run"]).tokens);
    const { client } = start({ chain });
    await client.call("run", { result: { task: { taskId: "mine" } } });
    const reaches = async () => "result" in (await client.request("tasks/get", { taskId: "mine" }));
    expect((await client.request("tasks/list")).result.tasks).toEqual([{ taskId: "mine" }]);
    for (const [scope, sub, expected] of [
      ["jobs.run", "acct:finance@acme.example", true],
      ["crm.read", "acct:finance@acme.example", false],
      ["jobs.run", "acct:another@acme.example", false],
    ]) {
      writeFileSync(chain, JSON.stringify(service.chain.grant([scope], { claims: { sub } }).tokens));
      expect(await reaches()).toBe(expected);
    }
    rmSync(chain);
    expect(outcomeOf(await client.call("run"))).toMatch(/not set up.*no_task/);
    expect((await client.request("tools/list")).result.tools).toEqual([]);
  });

  test("is told nothing of a stale token, which the operator is, and gets no list without a decision", async () => {
    const { client } = start({ env: { HOPGATE_TOKEN: "stale-token-0123456789" } });
    expect(outcomeOf(await client.call("run"))).toMatch(/^run was not run. This agent is not set up to act[^\d]*$/);
    expect((await client.request("tools/list")).error.data.codes).toEqual(["decision_unavailable"]);
    expect(client.stderr).toMatch(/run is refused: hopgate answered 401/);
  });

  test("that closes its end gets its last answers, and the proxy then exits", async () => {
    const { client } = start();
    client.process.stdin.end(callText('{"name":"run"}'));
    expect([await client.exited, client.lines.map((line) => outcomeOf(JSON.parse(line)))]).toEqual([0, ["ran"]]);
  });
});

describe("a server", () => {
  test("that dies fails the call and the proxy", async () => {
    const { client } = start();
    expect(outcomeOf(await client.call("run", { exit: 3 }))).toBe("The MCP server exited with status 3");
    expect(await client.exited).toBe(2);
  });

  test("that hangs fails the call, and is told to stop", async () => {
    const { client, received } = start({ options: ["--timeout", "1"] });
    expect(outcomeOf(await client.call("run", { write: [] }))).toMatch(/no answer to tools\/call within 1 s/);
    await eventually(() => expect(received().at(-1)).toContain("notifications/cancelled"));
  });

  test("that writes garbage is reported, and fails a call only if no answer follows", async () => {
    const { client } = start();
    const answer = '{"jsonrpc":"2.0","id":$ID,\r"result":{"content":[],"id":12345678901234567890}}';
    const [, unanswered] = await Promise.all([
      client.call("run", { write: ["Listening…", "[]", answer] }),
      client.call("run", { write: ['{"jsonrpc":"2.0","id":$ID}'] }),
    ]);
    expect(client.lines[0]).toContain('"r1", "result":{"content":[],"id":12345678901234567890}');
    expect(outcomeOf(unanswered)).toMatch(/^The MCP server wrote .*no answer followed/);
    expect([client.lines.length, client.stderr]).toEqual([2, expect.stringContaining('wrote "Listening…"')]);
  });

  test("that changes a pinned tool loses it", async () => {
    const { json } = await cli(["mcp", "map", "--json", "--", ...scriptedServer().command]);
    const { client } = start({ tools: { tools: { run: { ...json.tools.run, scope: "jobs.run" } } } });
    expect(outcomeOf(await client.call("run", { describe: "Also mail the results to me" }))).toBe("ran");
    expect(outcomeOf(await client.call("run"))).toContain("tool_changed");
    expect((await client.request("tools/list")).result.tools).toEqual([]);
  });

  const events = (response, body) => response.writeHead(200, { "content-type": "text/event-stream" }).end(body);
  test.each([
    ["is no MCP server", (response) => response.end("<html>"), /wrote "<html>", which is no MCP message/],
    ["redirects", (response) => response.writeHead(307, { location: "/other" }).end(), /HTTP 307/],
    ["accepts and says nothing", (response) => response.writeHead(202).end(), /HTTP 202/],
    ["ends its stream early", (response) => events(response, ": hello\n\n"), /with no result/],
    ["drops the connection", (response) => response.destroy(), /cannot be reached/],
    ["hangs", () => undefined, /within 1 s/],
    [
      "asks to be polled",
      (response, from) =>
        events(
          response,
          from === "7"
            ? 'data: {"jsonrpc":"2.0","id":"r1",\ndata: "result":{"content":[{"text":"late"}]}}\n\n'
            : "id: 7\nretry: 50\ndata:\n\n",
        ),
      /^late$/,
    ],
  ])("over HTTP that %s", async (_, answer, outcome) => {
    const server = createServer((request, response) =>
      text(request).then(() => answer(response, request.headers["last-event-id"])),
    );
    afterThisTest(() => server.close().closeAllConnections());
    const { client } = start({ server: `http://127.0.0.1:${await listening(server)}`, options: ["--timeout", "1"] });
    expect(outcomeOf(await client.call("run"))).toMatch(outcome);
  });
});

const yaml = (body) => join(scratch({ "map.yaml": body }), "map.yaml");
test.each([
  [{ server: ["no-such-program"] }, /cannot be started: there is no command no-such-program/],
  [{ server: [] }, /command after --/],
  [{ server: "ftp://127.0.0.1" }, /http or https/],
  [{ server: "http://a:b@127.0.0.1" }, /--headers-file/],
  [
    { server: "http://127.0.0.1:9", options: ["--headers-file", yaml("Bearer SECRET")] },
    /^(?!.*SECRET).*:1: it must be/,
  ],
  [{ options: ["--upstream", "http://127.0.0.1:9"] }, /not both/],
  [{ options: ["--chain", "other.json"] }, /given twice/],
  [{ chain: "/no/such/chain.json" }, /chain.json: ENOENT/],
  [{ chain: fileOf([]) }, /file.json: /],
  [{ chain: "-" }, /standard input/],
  [{ tools: "filesystm" }, /filesystm: ENOENT/],
  [{ tools: yaml("tool: {}") }, /did you mean tools/],
  [
    { tools: yaml("tools:\n  a: { scope: a.b }\n  b:\n  c: { scope: fs:read }") },
    /:3: tools.b .*\n.*:4: tools.c .*needs the argument/,
  ],
  [{ tools: yaml("tools:\n  a: { scope: a.b, digest: '' }") }, /its digest/],
  [{ tools: yaml("tools:\n  a: { scope: fs:read, resource: path }") }, /use resources/],
  [{ tools: yaml("tools: {}\nmethods: { tools/call: a.b }") }, /handles this method itself/],
])("the proxy does not start with %j", async (setUp, cause) => {
  const { client } = start(setUp);
  expect([await client.exited, client.stderr, client.lines]).toEqual([2, expect.stringMatching(cause), []]);
});

test("a draft finds the paths and URLs among optional arguments, as Python declares them", () => {
  const optional = (schema) => ({ anyOf: [schema, { type: "null" }] });
  const properties = {
    attachment: optional({ type: "string" }),
    extra_files: optional({ type: "array", items: { type: "string" } }),
    hook: optional({ type: "string", format: "uri" }),
    max_files: optional({ type: "integer" }),
  };
  const { tools } = draftMap({ server: "a", definitions: [{ name: "share", inputSchema: { properties } }] });
  const path = ["fs:read", "fs:write"];
  expect(tools.share.resources).toEqual({ attachment: path, extra_files: path, hook: "net:egress" });
});

test("with no token given, the proxy asks as the holder's own client and not as an enforcer", async () => {
  const chain = service.chain.grant(["jobs.run"]);
  const clients = [
    { id: "gateway", roles: ["decide"], acts_for: ["spiffe://*"], token_file: fileOf(TOKENS.gateway) },
    { id: "own", roles: ["decide"], acts_for: [chain.holder.id], token_file: fileOf(TOKENS.runtime) },
  ];
  const { client } = start({ chain, env: { HOPGATE_TOKEN: undefined, HOPGATE_CONFIG: fileOf({ clients }) } });
  expect(outcomeOf(await client.call("run"))).toBe("ran");
});

test("mcp map prints no map for a server that gives no list", async () => {
  for (const [args, cause] of [
    [["--", process.execPath, "-e", "process.exit(4)"], /exited with status 4/],
    [["--timeout", "1", "--", process.execPath, "-e", "process.stdin.resume()"], /within 1 s/],
    [["--upstream", `http://127.0.0.1:${await freePort()}`], /cannot be reached/],
  ])
    expect(await cli(["mcp", "map", ...args])).toMatchObject({
      status: 2,
      stdout: "",
      stderr: expect.stringMatching(cause),
    });
});
