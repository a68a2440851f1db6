import { once } from "node:events";
import { appendFileSync, readdirSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { ListTasksRequest, TaskPushNotificationConfig } from "@a2a-js/sdk";
import { describe, expect, jest, test } from "@jest/globals";
import express from "express";
import { guardClient } from "../../dist/sdk/a2a/index.js";
import {
  callerOf,
  cardAt,
  eventsOf,
  gateOf,
  IN_BACKGROUND,
  messageOf,
  openHost,
  paramsOf,
  post,
  rpc,
  said,
  serve,
  startAgent,
  URI,
} from "../kit/agents.js";
import { CA, certificate, server } from "../kit/endpoints.js";
import { serviceForAll, startService } from "../kit/lifecycle.js";
import { eventually, freePort, sleep } from "../kit/machine.js";
import { fileOf } from "../kit/mcp.js";
import { postWithEach } from "../kit/repeated-header.js";
import { client } from "../kit/service.js";
import { newIssuer, newKey, now, signJws } from "../kit/tokens.js";
import { deploy, LOOPBACK, startSidecar } from "./deploy.js";

const vendor = { id: "spiffe://vendor.example/clerk", key: newKey() };
const ca = certificate(CA);
const service = serviceForAll({
  clients: [client("runtime", { enforcer: true, acts_for: ["spiffe://*"] }), client("admin", { roles: ["admin"] })],
  card_signers: [{ principal: vendor.id, jwks: vendor.key.jwks }],
  tls_ca_files: [ca.certFile],
});
// The agent's SDK logs each error of a stream, and each notification.
for (const level of ["error", "info"]) jest.spyOn(console, level).mockImplementation(() => undefined);

const INTERFACES = ["1.0", "0.3"].flatMap((version) => ["JSONRPC", "HTTP+JSON"].map((binding) => [binding, version]));
const usersOf = (caller) => ["alice", "bob"].map((name) => caller.under({ sub: `acct:${name}@acme.example` }));
const pushingTo = (url) => ({ configuration: { taskPushNotificationConfig: { url, token: "mine" } } });

/** A guarded client that uses only that interface of the sidecar's. */
async function clientOf({ url }, caller, binding, version) {
  const card = await cardAt(url);
  card.supportedInterfaces = card.supportedInterfaces.filter(
    (one) => one.protocolBinding === binding && one.protocolVersion === version,
  );
  const gate = gateOf(service, caller);
  const a2a = await guardClient(gate, { legacyCompat: true }).createFromAgentCard(card);
  return (work) => gate.run({ chain: caller.root.tokens }, () => work(a2a));
}

test.each(INTERFACES)(
  "an agent that speaks only %s %s is reached in each binding and version",
  async (binding, version) => {
    const work = ({ tell }) => (tell("half"), "done");
    const { agent, sidecar, caller } = await deploy(service, {}, { work, bindings: [binding], versions: [version] });
    for (const spoken of INTERFACES) {
      const using = await clientOf(sidecar, caller, ...spoken);
      const { id } = await using((a2a) => a2a.sendMessage(messageOf(), caller.granting()));
      expect(said(await using((a2a) => a2a.getTask({ id })))).toBe("done");
      const events = await eventsOf(using((a2a) => a2a.sendMessageStream(messageOf(), caller.granting())));
      expect(events.slice(1).map(said)).toEqual(["half", "done"]);
      await expect(using((a2a) => a2a.cancelTask({ id }))).rejects.toMatchObject({ name: "TaskNotCancelableError" });
    }
    expect(JSON.stringify([agent.host.seen, agent.requests.map(({ userMessage }) => userMessage)])).not.toContain(
      "eyJ",
    );
  },
);

test("a vendor's sidecar is attested over its own TLS, and serves the extended card signed", async () => {
  const { certFile, keyFile } = certificate(server("IP:127.0.0.1"), ca);
  const tls = { cert_file: certFile, key_file: keyFile };
  const sidecar = await startSidecar(service, (await startAgent()).url, { identity: vendor, tls });
  const caller = await callerOf(service, sidecar, { ca: ca.cert });
  expect(said(await caller.send())).toBe("done");
  const { name, supportedInterfaces, signatures } = await caller.call("getAgentCard");
  expect([name, supportedInterfaces[0].url, signatures.length > 0]).toEqual([
    "Extended",
    `${sidecar.url}/a2a/jsonrpc`,
    true,
  ]);
});

test("the caller's headers reach the agent with the sidecar's own handle, and the agent's 401 comes back", async () => {
  const host = await openHost();
  host.app.post("/rpc", ({ headers }, response, next) =>
    headers["x-key"] ? next() : response.set("www-authenticate", "Key").status(401).end(),
  );
  const { sidecar, caller } = await deploy(service, {}, { host });
  await expect(caller.send()).rejects.toThrow("Status: 401");
  await caller.send({}, {}, { serviceParameters: { "x-key": "k", baggage: "team=a,hopgate-task=forged" } });
  expect(host.seen.at(-1).headers).toMatchObject({
    "x-key": "k",
    baggage: expect.stringMatching(/^hopgate-task=[0-9a-f]{32},team=a$/),
  });
  expect(sidecar.logged.filter(({ level }) => level !== "info" && level !== "warn")).toEqual([]);
});

test("with login, a person's token stands in for a chain, and stays with the sidecar", async () => {
  const [issuer, provider] = [newIssuer(), newIssuer("https://idp.acme.example")];
  const login = {
    issuer: issuer.id,
    key_file: fileOf(issuer.key.privateJwk),
    providers: [{ iss: provider.id, jwks: provider.key.jwks, audience: ["chat"] }],
    grants: [{ to: ["spiffe://acme.example/*"], scopes: ["crm.read"] }],
  };
  const agent = await startAgent();
  const port = await freePort();
  const config = { login: true, listen: `127.0.0.1:${port}`, public_url: `http://127.0.0.1:${port}/team/clerk.v1/` };
  const sidecar = await startSidecar(await startService({ login }, issuer), agent.url, config);
  const [{ url }] = (await cardAt(`${sidecar.url}/team/clerk.v1`)).supportedInterfaces;
  const as = (sub) => {
    const claims = { iss: provider.id, aud: "chat", sub, iat: now(), exp: now() + 60 };
    return { authorization: `Bearer ${signJws({ kid: provider.key.jkt, alg: "EdDSA" }, claims, provider.key)}` };
  };
  const { id } = (await rpc(url, "SendMessage", paramsOf(), as("alice"))).result.task;
  expect((await rpc(url, "GetTask", { id }, as("alice"))).result.id).toBe(id);
  expect((await rpc(url, "GetTask", { id }, as("bob"))).error.code).toBe(-32001);
  expect((await rpc(url, "SendMessage", paramsOf())).error.code).toBe(-31403);
  const both = [as("alice").authorization, as("bob").authorization];
  const asBoth = await postWithEach(both, url, { jsonrpc: "2.0", id: 1, method: "GetTask", params: { id } });
  expect(asBoth.body.error?.message).toMatch(/login_refused/);
  expect(agent.host.seen.filter(({ headers }) => headers.authorization)).toEqual([]);
});

describe("owners", () => {
  test("a user reaches only their own tasks, after a crash too", async () => {
    const { agent, sidecar, caller } = await deploy(service);
    const [alice, bob] = usersOf(caller);
    const [{ id }, own] = [await alice.send(), await bob.send()];
    const hook = TaskPushNotificationConfig.fromJSON({ taskId: id, id: "a", url: "https://hook.invalid" });
    const attempts = [
      () => bob.call("getTask", { id }),
      () => bob.call("cancelTask", { id }),
      () => bob.send({}, { taskId: id }),
      () => eventsOf(bob.call("resubscribeTask", { id })),
      ...["create", "get", "list", "delete"].map((verb) => () => bob.call(`${verb}TaskPushNotificationConfig`, hook)),
    ];
    const before = agent.host.seen.length;
    for (const attempt of attempts) await expect(attempt()).rejects.toMatchObject({ name: "TaskNotFoundError" });
    expect(agent.host.seen).toHaveLength(before);
    await bob.send({}, { referenceTaskIds: [id, own.id] });
    expect(agent.requests.at(-1).userMessage.referenceTaskIds).toEqual([own.id]);

    await sidecar.stop("SIGKILL");
    const file = join(sidecar.dir, "sidecar-state", readdirSync(join(sidecar.dir, "sidecar-state"))[0]);
    appendFileSync(file, '\n["task torn');
    const [aliceAgain, bobAgain] = usersOf(await callerOf(service, await sidecar.start(), { identity: caller }));
    const listed = await aliceAgain.call("listTasks", ListTasksRequest.fromJSON({}));
    expect([listed.tasks.map((task) => task.id), listed.totalSize, statSync(file).mode & 0o077]).toEqual([[id], 1, 0]);
    await expect(bobAgain.call("getTask", { id })).rejects.toMatchObject({ name: "TaskNotFoundError" });
  });

  test("no user can enter another's context, whoever named it", async () => {
    const { agent, caller } = await deploy(service);
    const [alice, bob] = usersOf(caller);
    const { contextId: made } = await alice.send();
    const sent = [
      [alice, made],
      [bob, made],
      [alice, "chat"],
      [bob, "chat"],
      [alice, "chat"],
    ];
    for (const [user, contextId] of sent) {
      const task = await user.send({}, { contextId });
      expect([task.contextId, task.history[0].contextId]).toEqual([contextId, contextId]);
    }
    const seen = agent.requests.map(({ contextId }) => contextId);
    expect(seen.map((id) => seen.indexOf(id))).toEqual([0, 0, 2, 3, 4, 3]);
    expect((await alice.call("listTasks", ListTasksRequest.fromJSON({ contextId: "chat" }))).tasks).toHaveLength(2);
  });
});

describe("running tasks", () => {
  test("a task that was revoked while it waited for room never reaches the agent", async () => {
    const { agent, sidecar, caller, begin } = await deploy(service, { max_tasks: 1 });
    const first = await begin(["crm.read"]);
    const waiting = caller
      .under({ sub: "acct:leaver@acme.example" })
      .send()
      .catch((error) => error);
    await eventually(async () => expect(await sidecar.metric("hopgate_sidecar_tasks_waiting")).toBe(1));
    const third = caller.send();
    await service.revoke({ principal: "acct:leaver@acme.example" });
    await first.finish();
    expect([(await waiting).codes, said(await third), agent.requests.length]).toEqual([["revoked"], "done", 2]);
  });

  test("one in the background is renewed while it works, and ends when it is cancelled", async () => {
    const web = await openHost();
    const { sidecar, caller, begin } = await deploy(service);
    const { headers, answer } = await begin([LOOPBACK], { ttlSeconds: 2 }, IN_BACKGROUND);
    await sleep(3000);
    expect((await sidecar.proxied(web.url, { headers })).status).toBe(404);
    await caller.call("cancelTask", { id: (await answer).id });
    expect((await sidecar.proxied(web.url, { headers })).status).toBe(403);
  });

  test("a stop takes no new task, and lets a running one finish", async () => {
    const web = await openHost();
    const { sidecar, caller, begin } = await deploy(service);
    const task = await begin([LOOPBACK]);
    const exited = sidecar.stop();
    await eventually(async () => expect((await fetch(`${sidecar.url}/readyz`)).status).toBe(503));
    await expect(caller.send()).rejects.toMatchObject({
      envelopeCode: -32603,
      message: expect.stringContaining("stopping"),
    });
    expect((await sidecar.proxied(web.url)).status).toBe(404);
    expect([said(await task.finish()), await exited]).toEqual(["done", 0]);
  });
});

describe("push notifications", () => {
  async function openHook() {
    const [hook, pushed] = [await openHost(), []];
    hook.app.use(express.json({ type: "*/*" }), ({ body, headers }, response) => {
      pushed.push({ body, token: headers["x-a2a-notification-token"] });
      response.end();
    });
    return { ...hook, pushed };
  }

  test.each(["1.0", "0.3"])("they reach a %s caller's webhook through the sidecar, in its version", async (version) => {
    const [hook, { sidecar, caller }] = [await openHook(), await deploy(service)];
    const using = await clientOf(sidecar, caller, "JSONRPC", version);
    const { id } = await using((a2a) =>
      a2a.sendMessage(messageOf(pushingTo(hook.url)), caller.granting({ scopes: [LOOPBACK] })),
    );
    const isDone = ({ body }) =>
      version === "1.0"
        ? body.statusUpdate?.status.state === "TASK_STATE_COMPLETED"
        : body.status.state === "completed";
    await eventually(() => expect(hook.pushed.find(isDone).token).toBe("mine"));
    const { configs } = await using((a2a) => a2a.listTaskPushNotificationConfig({ taskId: id }));
    expect(configs.map(({ url }) => url)).toEqual([`${hook.url}/`]);
  });

  test("a grant of every host reaches no private webhook, and the agent cannot make up a URL", async () => {
    const [hook, { agent, sidecar, caller }] = [await openHook(), await deploy(service)];
    await expect(caller.send({ scopes: ["net:egress:*"] }, pushingTo(hook.url))).rejects.toMatchObject({
      codes: ["scope_not_granted"],
    });
    await expect(caller.send({ scopes: [LOOPBACK] }, pushingTo(service.url))).rejects.toMatchObject({
      codes: ["scope_not_granted"],
    });
    const forged = Buffer.from(JSON.stringify({ url: hook.url, granted: null, exp: 2e9 })).toString("base64url");
    expect((await post(`${sidecar.outbound}/push/${forged}.${"A".repeat(43)}`, {})).status).toBe(403);
    expect([agent.requests, hook.pushed]).toEqual([[], []]);
  });
});

describe("faults", () => {
  test("a body that is huge, repeats a member or is no JSON gets its cause, and a large one passes", async () => {
    const host = await openHost();
    host.app.use(express.json({ limit: "2mb" }));
    const { sidecar, caller } = await deploy(service, { max_message_mb: 1 }, { host });
    const url = `${sidecar.url}/a2a/jsonrpc`;
    const answers = await Promise.all(
      [JSON.stringify("x".repeat(1 << 20)), '{"a":1,"a":2}', "{"].map((body) => post(url, body)),
    );
    expect(answers.map(({ status, error }) => `${status} ${error.message}`)).toEqual([
      "413 The body is larger than 1048576 bytes",
      expect.stringMatching(/^400 .*\ba\b/),
      expect.stringMatching(/^400 The body is not JSON/),
    ]);
    for (const body of ["", "[]", "null", "7"]) expect((await post(url, body)).error.code).toBeLessThan(0);
    expect((await rpc(url, "SendMessage", paramsOf(), { "a2a-extensions": URI })).error.code).toBe(-31403);
    expect(said(await caller.send({}, { text: "x".repeat(900_000) }))).toBe("done");
  });

  test("a caller who does not read holds the agent's stream back", async () => {
    const card = await cardAt((await startAgent()).url);
    const event = {
      statusUpdate: {
        taskId: "t",
        contextId: "c",
        status: { state: "TASK_STATE_WORKING" },
        metadata: { filler: "x".repeat(100_000) },
      },
    };
    let written = 0;
    const agent = createServer(async ({ method }, response) => {
      if (method === "GET") return response.end(JSON.stringify(card));
      response.writeHead(200, { "content-type": "text/event-stream" });
      for (; written < 1000; written++)
        if (!response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", id: 1, result: event })}\n\n`))
          await once(response, "drain");
      response.end();
    });
    const caller = await callerOf(service, await startSidecar(service, `http://127.0.0.1:${await serve(agent)}`));
    const stream = caller.stream();
    await stream.next();
    await sleep(2000);
    expect(written).toBeLessThan(500);
    expect(await eventsOf(stream)).toHaveLength(999);
  });

  test.each([
    ["is no JSON", (response) => response.end("<html>")],
    ["is too large", (response) => response.end(Buffer.alloc(2 << 20, " "))],
    ["breaks off", (response) => response.destroy()],
    ["is a redirect", (response) => response.writeHead(307, { location: "/other" }).end()],
  ])("an answer of the agent's that %s is a system error, and ends its task", async (_, answer) => {
    const card = await cardAt((await startAgent()).url);
    const port = await serve(
      createServer(({ method }, response) =>
        method === "GET" ? response.end(JSON.stringify(card)) : answer(response),
      ),
    );
    const sidecar = await startSidecar(service, `http://127.0.0.1:${port}`, { max_message_mb: 1 });
    await expect((await callerOf(service, sidecar)).send()).rejects.toMatchObject({ envelopeCode: -32603 });
    expect([
      await sidecar.metric("hopgate_sidecar_tasks_running"),
      await sidecar.metric('hopgate_sidecar_failures_total{route="inbound"}'),
    ]).toEqual([0, 1]);
  });
});
