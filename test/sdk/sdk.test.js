import { readdirSync, readFileSync, rmSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { describe, expect, test } from "@jest/globals";
import * as sdk from "../../dist/sdk/index.js";
import { afterThisTest, serviceForAll } from "../kit/lifecycle.js";
import { freePort, listening, ROOT, run, scratch, writeFiles } from "../kit/machine.js";
import { TOKENS } from "../kit/service.js";
import { now } from "../kit/tokens.js";

const { delegate, generateKey, Hopgate, issue, prove, publicKey } = sdk;
const [seen, unseen] = [0, 1].map(() =>
  scratch({ "reports/acme/q3.csv": "q3", "reports/acme/q4.csv": "q4", secret: "key" }),
);
for (const data of [seen, unseen]) symlinkSync("../secret", `${data}/reports/latest`);
const service = serviceForAll({
  filesystem_roots: [seen],
  zones: { internal: ["*.corp.example"] },
  arguments: { "crm.read": ["rows"], "fs:read": [], "net:egress": [] },
});

const agent = async (name, alg) => ({ id: `spiffe://acme.example/${name}`, key: await generateKey(alg) });
const [planner, executor] = [await agent("planner", "ES256"), await agent("executor")];
const ROWS = [{ key: "max_rows", max: 100 }];
const root = (options) =>
  issue({
    key: service.issuer.key.privateJwk,
    issuer: service.issuer.id,
    principal: "acct:a",
    to: planner,
    ctx: { tenant: "acme" },
    constraints: ROWS,
    scopes: ["crm.*", `fs:read:${seen}/reports`, `fs:read:${unseen}/reports`, "net:egress:internal", "task:delegate"],
    ...options,
  });
const child = async (options, parent) =>
  delegate({
    chain: await root(parent),
    key: planner.key,
    to: { id: executor.id, key: publicKey(executor.key) },
    scopes: ["crm.read"],
    ...options,
  });
const gateOf = (options) => new Hopgate({ url: service.url, token: TOKENS.runtime, agent: planner, ...options });
const context = { tenant: "acme" };

test("the public names are these, and importing them loads no native code, server or store", async () => {
  expect(Object.keys(sdk).sort()).toEqual([
    "AttestationInvalid",
    "DecisionUnavailable",
    "DelegationAuthorityError",
    "DelegationRefused",
    "DelegationUnprovable",
    "Hopgate",
    "Refusal",
    "delegate",
    "generateKey",
    "issue",
    "prove",
    "publicKey",
  ]);
  const script = `const a2a = await import("hopgate/a2a");
    await import("hopgate");
    const { cache } = (await import("node:module")).createRequire(import.meta.url);
    console.log(JSON.stringify([Object.keys(a2a), Object.keys(cache)]))`;
  const { json } = await run(process.execPath, ["--no-addons", "--input-type=module", "-e", script], { cwd: ROOT });
  const [exported, loaded] = json;
  expect(exported).toEqual(["guardClient", "guardServer", "withGrant"]);
  expect(
    loaded.filter((path) => /node_modules\/(express|@photostructure|sodium|pg|prom-client|pino|ajv)/.test(path)),
  ).toEqual([]);
});

describe("minting", () => {
  test("a child inherits bounds and context, is normalised, and does not outlive its parent", async () => {
    const chain = await child(
      {
        scopes: [`fs:read:${seen}//reports/./acme/`, "net:egress:DB.Corp.example."],
        ttlSeconds: 9999,
        zones: { internal: ["*.corp.example"] },
      },
      { ttlSeconds: 60 },
    );
    const proof = await prove({ chain, key: planner.key, url: "https://executor.example/a2a" });
    const { effective } = await gateOf().require({
      phase: "receive",
      chain,
      audience: executor.id,
      task: { actions: [], context },
      proof,
    });
    expect(effective).toEqual({
      scopes: [`fs:read:${seen}/reports/acme`, "net:egress:db.corp.example"],
      constraints: ROWS,
      expires_at: expect.closeTo(now() + 60, -1),
    });
  });

  test.each([
    [{ scopes: ["mail.send"] }, {}, "not_narrower"],
    [{ scopes: ["net:egress:db.corp.example"] }, {}, "not_narrower"],
    [{ constraints: [{ key: "max_rows", max: 101 }] }, {}, "not_narrower"],
    [{ maxDepth: 9 }, {}, "not_narrower"],
    [{ ctx: { tenant: "globex" } }, {}, "context_drift"],
    [{}, { scopes: ["crm.*"] }, "delegation_not_permitted"],
    [{}, { maxDepth: 1 }, "depth_invalid"],
  ])("%j under %j throws %s", async (options, parent, code) => {
    await expect(child(options, parent)).rejects.toMatchObject({ name: "DelegationRefused", codes: [code] });
  });

  test.each([
    [{ key: executor.key }, /another key/],
    [{ key: publicKey(planner.key) }, /needs a private key/],
    [{ scopes: ["fs:read:/a/../b"] }, /"\.\."/],
    [{ ttl: 5 }, /no option "ttl"/],
    [{ ttlSeconds: 0.5 }, /whole number/],
    [{ constraints: [{ key: "to", email_domains: ["a.example"] }] }, /unknown type.*did you mean email_domain/],
    [{ constraints: [{ key: "to", email_domain: ["*.a.example"] }] }, /no @ or \*/],
    [{ constraints: [{ key: "n", max: 1, scope: "pay*" }] }, /scope of the constraint "n"/],
    [{ constraints: [{ key: "n", max: 1, scope: ["pay.send"] }] }, /must be one scope/],
    [{ constraints: [{ key: "n", max: 1, scope: null }] }, /must be one scope/],
    [{ constraints: [{ key: "n", max: 1, at: "items.price" }] }, /JSON Pointer/],
    [{ constraints: [{ key: "n", max: 1, at: "/a~2" }] }, /JSON Pointer/],
    [{ constraints: [{ key: "n", max: 1, at: "/a".repeat(17) }] }, /more than 16 steps/],
    [{ constraints: ["/to", "/cc"].map((at) => ({ key: "to", prefix: "a", at })) }, /given twice/],
  ])("a mistake is named (%#)", (options, cause) => expect(child(options)).rejects.toThrow(cause));
});

describe("asking", () => {
  test("each fault has its own error, with the decision", async () => {
    const chain = await child();
    const request = { phase: "send", chain, audience: executor.id, task: { actions: [], context } };
    const refused = {
      AttestationInvalid: { chain: ["x"] },
      DelegationUnprovable: { chain: [] },
      DelegationRefused: { audience: "x" },
      DelegationAuthorityError: { target: { url: "https://a.example" } },
    };
    for (const [fault, change] of Object.entries(refused)) {
      const error = await gateOf()
        .require({ ...request, ...change })
        .catch((thrown) => thrown);
      expect(error).toBeInstanceOf(sdk[fault]);
      expect(error).toMatchObject({ decision: { allow: false, fault }, decisionId: error.decision.decision_id });
    }
  });

  test.each([
    ["hangs", () => undefined, /within 200 ms/],
    ["fails", (response) => response.writeHead(503).end('{"detail":"no store"}'), /503: no store/],
    ["is something else", (response) => response.end('{"allow":true}'), /not a decision/],
  ])("a service that %s is a refusal, and is asked once", async (_, answer, cause) => {
    let asked = 0;
    const impostor = createServer((_request, response) => [asked++, answer(response)]);
    const url = `http://127.0.0.1:${await listening(impostor)}`;
    afterThisTest(() => impostor.close().closeAllConnections());
    const error = await gateOf({ url, timeoutMs: 200 })
      .require({ phase: "act" })
      .catch((thrown) => thrown);
    expect([error instanceof sdk.DecisionUnavailable, error instanceof sdk.Refusal, error.message, asked]).toEqual([
      true,
      true,
      expect.stringMatching(cause),
      1,
    ]);
  });
});

describe("a tool", () => {
  const inTask = async (gate, work, task) => gate.run({ chain: await root(), context, ...task }, work);
  const reader = (gate) =>
    gate.tool({ scope: "fs:read", resource: "path" }, ({ path }) =>
      path.sort().map((file) => readFileSync(file, "utf8")),
    );

  test("throws outside a guarded task, and inside another agent's", async () => {
    const [gate, other] = [gateOf(), gateOf({ agent: executor })];
    await expect(reader(gate)({ path: "/a" })).rejects.toThrow(/outside a guarded task/);
    await expect(inTask(other, () => reader(gate)({ path: "/a" }))).rejects.toThrow(/outside a guarded task/);
  });

  test.each([
    ["by the service", seen, undefined],
    ["here, for a service that cannot see them", unseen, [unseen]],
  ])("gets its files resolved %s", async (_, data, filesystemRoots) => {
    const gate = gateOf({ filesystemRoots });
    const read = (path) => inTask(gate, () => reader(gate)({ path }));
    expect(await read(`${data}/reports/\${tenant}/*.csv`)).toEqual(["q3", "q4"]);
    expect(await read(`${data}/reports/*.none`)).toEqual([]);
    for (const [path, code] of [
      [`${data}/reports/latest`, "scope_not_granted"],
      [`${data}/reports`, "scope_not_granted"],
      [`${data}/reports/../secret`, "unresolvable"],
      [5, "unresolvable"],
    ]) {
      expect(await read(path)).toMatchObject({ denied: true, retryable: false, reasons: [{ code }] });
    }
  });

  test.each([
    ["by the service", seen, undefined],
    ["here", unseen, [unseen]],
  ])("touches the file that it names and no other, when resolved %s", async (_, data, filesystemRoots) => {
    const [gate, work] = [gateOf({ filesystemRoots }), `${data}/work`];
    writeFiles(work, { "draft1.txt": "kept", "v7/app": "kept" });
    symlinkSync("v7/app", `${work}/latest`);
    const chain = await root({ scopes: [`fs:write:${work}`, `fs:delete:${work}`], constraints: [] });
    const call = (scope, path, body, as) =>
      gate.run({ chain, context }, () =>
        gate.tool({ scope, resource: "path", as }, (args) => args.path.forEach(body))({ path: `${work}/${path}` }),
      );
    await call("fs:write", "draft[1].txt", (file) => writeFileSync(file, "new"));
    await call("fs:write", "${tenant}*", (file) => writeFileSync(file, "new"), "path");
    await call("fs:delete", "latest", (file) => rmSync(file));
    expect(readdirSync(work, { recursive: true }).sort()).toEqual([
      "${tenant}*",
      "draft1.txt",
      "draft[1].txt",
      "v7",
      "v7/app",
    ]);
    expect(readFileSync(`${work}/draft1.txt`, "utf8")).toBe("kept");
  });

  test("that resolves here reads no directory outside its grant, or under a revoked chain", async () => {
    const gate = gateOf({ filesystemRoots: [unseen] });
    const chain = await root({ principal: "acct:revoked-walker" });
    const refusalIn = async (directory) => {
      writeFiles(directory, { file: "" });
      utimesSync(directory, 1000, 1000);
      const { reasons } = await gate.run({ chain, context }, () => reader(gate)({ path: `${directory}/*` }));
      return [reasons[0].code, statSync(directory).atimeMs];
    };
    expect(await refusalIn(`${unseen}/private`)).toEqual(["scope_not_granted", 1_000_000]);
    await service.revoke({ principal: "acct:revoked-walker" });
    expect(await refusalIn(`${unseen}/reports/former`)).toEqual(["revoked", 1_000_000]);
  });

  test("cannot get past a bound by omitting its argument", async () => {
    const gate = gateOf();
    const fetchRows = gate.tool({ scope: "net:egress", resource: "url", omit: ["rows"] }, () => "ran");
    expect(await inTask(gate, () => fetchRows({ url: "a.corp.example", rows: 9999 }))).toMatchObject({
      reasons: [{ code: "argument_missing", message: expect.stringContaining("not shown") }],
    });
  });

  test("gets the URL whose host was judged", async () => {
    const gate = gateOf();
    expect(
      await inTask(gate, () =>
        gate.tool({ scope: "net:egress", resource: "url" }, ({ url }) => url)({ url: "${tenant}.CORP.example/x" }),
      ),
    ).toEqual(["https://acme.corp.example/x"]);
  });

  test("runs with the arguments that were judged; omitted ones pass through unlogged", async () => {
    const [gate, args] = [gateOf(), { rows: 5, text: "confidential" }];
    const echo = gate.tool({ scope: "crm.read", omit: ["text"] }, (given) => given);
    expect(await inTask(gate, () => [echo(args), (args.rows = 9999)][0], { id: "omitting" })).toEqual({
      rows: 5,
      text: "confidential",
    });
    expect((await service.call("GET", "/v1/decisions?task=omitting")).body.decisions[0].task.actions).toEqual([
      { scope: "crm.read", args: { rows: 5 }, omitted: ["text"] },
    ]);
  });

  test("returns a denial that says what to change, and its body does not run", async () => {
    let ran = 0;
    const call = (gate, task) => inTask(gate, () => gate.tool({ scope: "crm.read" }, () => ran++)({ rows: 50 }), task);
    expect(await call(gateOf(), { narrow: { constraints: [{ key: "max_rows", max: 10 }] } })).toEqual({
      denied: true,
      retryable: false,
      decision_id: expect.any(String),
      reasons: [{ code: "ceiling_exceeded", message: expect.any(String) }],
      message: expect.stringMatching(/^crm.read was not run\. args.rows is 50.*max 10/),
    });
    expect(await call(gateOf({ url: `http://127.0.0.1:${await freePort()}`, timeoutMs: 200 }))).toMatchObject({
      denied: true,
      retryable: true,
    });
    expect(ran).toBe(0);
  });
});
