import { randomUUID } from "node:crypto";
import {
  ListTasksRequest,
  SendMessageConfiguration,
  SendMessageRequest,
  Task,
  TaskPushNotificationConfig,
  verifyAgentCardSignature,
} from "@a2a-js/sdk";
import { InMemoryTaskStore } from "@a2a-js/sdk/server";
import { afterAll, describe, expect, jest, test } from "@jest/globals";
import { Agent, fetch } from "undici";
import { guardClient, guardServer, withGrant } from "../../../dist/sdk/a2a/index.js";
import { lookup } from "../../../dist/sdk/transport/pinned-connection.js";
import { Hopgate } from "../../../dist/sdk/index.js";
import { CA, certificate, server } from "../../kit/endpoints.js";
import { afterThisTest, serviceForAll } from "../../kit/lifecycle.js";
import { freePort } from "../../kit/machine.js";
import { client } from "../../kit/service.js";
import { Chain, newAgent, newIssuer, newKey, now } from "../../kit/tokens.js";
import { startReceiver } from "./agents.js";

const URI = "urn:hopgate:agent:v1";
const [alice, bob, carol, local] = [newAgent(), newAgent(), newAgent(), newAgent()];
const [issuer, legacy] = [newIssuer(), newIssuer("legacy")];
const ca = certificate(CA);
// A web certificate names no principal, so every hop here rests on Agent-Identity.
const leaf = certificate(server("DNS:receiver.localhost"), ca);
const limits = { principals: ["*"], scopes: ["crm.*"] };
const service = serviceForAll(
  {
    clients: [
      ...[alice, bob, carol, local].map(({ id }) =>
        client(id, {
          acts_for: [id],
          enforcer: id === carol.id,
          narrow: id === bob.id ? { constraints: [{ key: "max_rows", max: 20 }] } : undefined,
        }),
      ),
      client("admin", { roles: ["admin"] }),
    ],
    issuers: [
      {
        iss: issuer.id,
        jwks: issuer.key.jwks,
        ...limits,
        scopes: ["crm.*", "fs:read:/data", "net:egress:*", "task:delegate"],
      },
      { iss: legacy.id, profile: "adc-01", jwks: legacy.key.jwks, ...limits },
    ],
    card_signers: [alice, bob, carol].map(({ id, key }) => ({ principal: id, jwks: key.jwks })),
    tls_ca_files: [ca.certFile],
    local_agents: [local.id],
    local_hosts: ["*.localhost"],
  },
  issuer,
);
// The SDK logs each refusal of a stream.
jest.spyOn(console, "error").mockImplementation(() => undefined);

const gateOf = ({ id, key }, url = service.url) =>
  new Hopgate({ url, token: `${id}-token-0123456789`, agent: { id, key: key.privateJwk } });
const rootOf = (to) =>
  service.chain.grant(["crm.*", "fs:read:/data", "task:delegate"], {
    to,
    constraints: [{ key: "max_rows", max: 100 }],
    claims: { ctx: { tenant: "acme" } },
  });
const message = (members) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: "hello" }], ...members },
  });
const GRANT = { to: carol.id, scopes: ["crm.read"] };

async function receiverOf(gate, options, served = leaf) {
  const receiver = await startReceiver(gate, served, options);
  afterThisTest(() => receiver.close());
  return receiver;
}

async function senderOf(agent, { url }, binding = "JSONRPC") {
  const gate = gateOf(agent);
  const a2a = await guardClient(gate, { ca: ca.cert, preferredTransports: [binding] }).createFromUrl(url);
  const runFor = (sub) => (work) =>
    gate.run(
      { chain: service.chain.grant(["crm.*", "net:egress:*", "task:delegate"], { to: agent, claims: { sub } }).tokens },
      work,
    );
  const inTask = (work) => gate.run({ chain: rootOf(agent).tokens, context: { tenant: "acme" } }, work);
  const stream = async (options) => {
    for await (const { payload } of a2a.sendMessageStream(message(), options)) return payload.value;
  };
  return {
    a2a,
    inTask,
    runFor,
    send: (grant = GRANT, members = undefined) => inTask(() => a2a.sendMessage(message(members), withGrant(grant))),
    stream: (grant = GRANT) => inTask(() => stream(withGrant(grant))),
  };
}

describe.each(["JSONRPC", "HTTP+JSON"])("over %s", (binding) => {
  test.each(["send", "stream"])(
    "%s: the agent runs under the chain, narrowed, and its history does not keep it",
    async (method) => {
      const gate = gateOf(carol);
      const read = gate.tool({ scope: "crm.read" }, ({ rows }) => rows);
      const receiver = await receiverOf(gate, {
        narrow: { constraints: [{ key: "max_rows", max: 10 }] },
        work: async () => [await read({ rows: 10 }), (await read({ rows: 11 })).denied],
      });
      const sender = await senderOf(alice, receiver, binding);
      const { id, metadata } = await sender[method]();
      expect(metadata.result).toEqual([10, true]);
      const { history } = await sender.a2a.getTask({ id });
      expect(history).toHaveLength(1);
      expect(JSON.stringify(history)).not.toMatch(/eyJ/);
    },
  );

  test.each(["send", "stream"])(
    "%s: the receiver's refusal comes back typed, and its store is untouched",
    async (method) => {
      const receiver = await receiverOf(gateOf(carol), { narrow: () => ({ scopes: [] }) });
      const sender = await senderOf(alice, receiver, binding);
      const refusal = await sender[method]({ ...GRANT, actions: [{ scope: "crm.read" }] }).catch((error) => error);
      expect(refusal).toMatchObject({
        name: "DelegationRefused",
        codes: ["scope_not_granted"],
        decisionId: receiver.refusals[0].decisionId,
      });
      expect([receiver.runs, receiver.saves]).toEqual([0, 0]);
    },
  );

  test("one sender cannot read, list, continue, follow, hook or cancel another's task", async () => {
    const receiver = await receiverOf(gateOf(carol), { webhookHosts: ["127.0.0.1"] });
    const [owner, other] = [await senderOf(alice, receiver, binding), await senderOf(bob, receiver, binding)];
    const { id } = await owner.send();
    const hook = TaskPushNotificationConfig.fromJSON({ taskId: id, id: "hook", url: "http://127.0.0.1:9/" });
    for (const attempt of [
      () => other.a2a.getTask({ id }),
      () => other.a2a.cancelTask({ id }),
      () => other.send(GRANT, { taskId: id }),
      () => other.a2a.resubscribeTask({ id }).next(),
      () => other.a2a.createTaskPushNotificationConfig(hook),
    ]) {
      await expect(attempt()).rejects.toThrow(/not found/i);
    }
    const listed = ({ a2a }) =>
      a2a.listTasks(ListTasksRequest.fromJSON({})).then(({ tasks }) => tasks.map((task) => task.id));
    expect([await listed(other), await listed(owner)]).toEqual([[], [id]]);
    await owner.a2a.createTaskPushNotificationConfig(hook);
    expect((await owner.a2a.getTaskPushNotificationConfig({ taskId: id, id: "hook" })).url).toBe(hook.url);
    expect((await owner.a2a.listTaskPushNotificationConfig({ taskId: id })).configs).toHaveLength(1);
    await owner.a2a.deleteTaskPushNotificationConfig({ taskId: id, id: "hook" });
    expect((await owner.a2a.resubscribeTask({ id }).next()).value.payload.value.id).toBe(id);
    expect((await owner.a2a.cancelTask({ id })).id).toBe(id);
  });

  test("behind one gateway, each user has only their own tasks, and the gateway itself has all", async () => {
    const receiver = await receiverOf(gateOf(carol));
    const { a2a, runFor } = await senderOf(alice, receiver, binding);
    const [ann, ben] = [runFor("acct:ann"), runFor("acct:ben")];
    const send = (run, members) => run(() => a2a.sendMessage(message(members), withGrant(GRANT)));
    const [anns, bens, more] = [await send(ann), await send(ben), await send(ann)].map(({ id }) => id);
    const released = Task.fromJSON({ id: "released", contextId: "c", status: { state: "TASK_STATE_INPUT_REQUIRED" } });
    await receiver.store.save(released, { user: { isAuthenticated: true, userName: `key:${alice.key.jkt}` } });

    for (const attempt of [
      () => a2a.getTask({ id: anns }),
      () => a2a.cancelTask({ id: anns }),
      () => send(ben, { taskId: anns }),
    ])
      await expect(ben(attempt)).rejects.toThrow(/not found/i);
    const list = async (pageToken) => {
      const page = await a2a.listTasks(ListTasksRequest.fromJSON({ pageSize: 1, pageToken }));
      return [...page.tasks.map(({ id }) => id), ...(page.nextPageToken ? await list(page.nextPageToken) : [])];
    };
    expect((await ann(list)).sort()).toEqual([anns, more].sort());
    expect(await ben(list)).toEqual([bens]);
    expect((await list()).sort()).toEqual([anns, bens, more, "released"].sort());
    for (const id of [anns, "released"]) {
      expect([(await a2a.getTask({ id })).id, (await send(ann, { taskId: id })).id]).toEqual([id, id]);
    }
  });

  test("a push notification needs its host granted, with the message or later", async () => {
    const receiver = await receiverOf(gateOf(carol));
    const { a2a, runFor } = await senderOf(alice, receiver, binding);
    const granting = withGrant({ ...GRANT, scopes: ["net:egress:127.0.0.1"] });
    const send = (options, url) =>
      runFor("acct:ann")(() =>
        a2a.sendMessage(
          {
            ...message(),
            configuration: url && SendMessageConfiguration.fromJSON({ taskPushNotificationConfig: { url } }),
          },
          options,
        ),
      );
    const [granted, other] = [await send(granting), await send(withGrant(GRANT))];
    const hook = ({ id: taskId }, url) =>
      a2a.createTaskPushNotificationConfig(TaskPushNotificationConfig.fromJSON({ taskId, id: "h", url }));
    const outcome = (call) =>
      call.then(
        () => "allowed",
        ({ codes }) => codes?.join(),
      );
    for (const [url, expected] of [
      ["http://127.0.0.2:9/", "scope_not_granted"],
      ["http://127.0.0.1@127.0.0.2:9/", "unresolvable"],
      ["http://127.0.0.1\\@127.0.0.2:9/", "unresolvable"],
      ["127.0.0.1:9", "unresolvable"],
      ["http://127.0.0.1:9/", "allowed"],
    ])
      expect([url, await outcome(send(granting, url)), await outcome(hook(granted, url))]).toEqual([
        url,
        expected,
        expected,
      ]);
    expect(await outcome(hook(other, "http://127.0.0.1:9/"))).toBe("scope_not_granted");
  });
});

describe("sending", () => {
  test("nothing is posted with no grant, no task, a wider grant or another receiver than the one named", async () => {
    const receiver = await receiverOf(gateOf(carol));
    const { a2a, inTask, send } = await senderOf(alice, receiver);
    await expect(inTask(() => a2a.sendMessage(message()))).rejects.toThrow(/no grant/);
    await expect(a2a.sendMessage(message(), withGrant(GRANT))).rejects.toThrow(/no chain/);
    await expect(send({ ...GRANT, scopes: ["mail.send"] })).rejects.toMatchObject({ codes: ["not_narrower"] });
    await expect(send({ ...GRANT, to: bob.id })).rejects.toMatchObject({
      name: "DelegationAuthorityError",
      codes: ["grantee_mismatch"],
    });
    expect(receiver.posts).toBe(0);
  });

  test("a new connection is judged anew, and a kept one is reused", async () => {
    const receiver = await receiverOf(gateOf(carol));
    const { send } = await senderOf(alice, receiver);
    await send();
    let connections = 0;
    receiver.server.on("secureConnection", () => connections++);
    await send();
    expect(connections).toBe(0);
    receiver.server.setSecureContext(certificate(server("DNS:receiver.localhost", "URI:spiffe://sibling.example"), ca));
    receiver.server.closeAllConnections();
    await expect(send()).rejects.toMatchObject({ codes: ["principal_mismatch"] });
    expect(receiver.posts).toBe(2);
  });

  test("a redirect is not followed", async () => {
    const target = await receiverOf(gateOf(carol));
    const redirecting = await receiverOf(gateOf(carol), {
      before: (request, response, next) =>
        request.method === "POST" ? response.redirect(307, `${target.url}/rpc`) : next(),
    });
    await expect((await senderOf(alice, redirecting)).send()).rejects.toThrow("a redirect (HTTP 307)");
    expect(target.posts).toBe(0);
  });

  test("a local agent's certificate, which the service does not look at, must satisfy Node", async () => {
    const receiver = await receiverOf(gateOf(local));
    const { send } = await senderOf(alice, receiver);
    await send({ ...GRANT, to: local.id });
    receiver.server.setSecureContext(certificate(server("DNS:receiver.localhost")));
    receiver.server.closeAllConnections();
    await expect(send({ ...GRANT, to: local.id })).rejects.toMatchObject({ codes: ["certificate_untrusted"] });
    await expect(senderOf(alice, receiver)).rejects.toMatchObject({ codes: ["certificate_untrusted"] });
    expect(receiver.posts).toBe(1);
  });

  test("a client's configured narrowing, and a receiver's own, are written into onward hops", async () => {
    const [last, middle] = [gateOf(carol), gateOf(alice)];
    const end = await receiverOf(last, { work: () => last.task.effective });
    expect((await (await senderOf(bob, end)).send()).metadata.result.constraints).toEqual([
      { key: "max_rows", max: 20 },
    ]);

    const onward = await guardClient(middle, { ca: ca.cert }).createFromUrl(end.url);
    const handOn = (scopes) =>
      onward.sendMessage(message(), withGrant({ to: carol.id, scopes })).then(
        ({ metadata }) => metadata.result,
        ({ codes }) => codes,
      );
    const relay = await receiverOf(middle, {
      narrow: { scopes: ["crm.read"], constraints: [{ key: "max_rows", max: 5 }] },
      work: async () => [await handOn(["crm.read"]), await handOn(["crm.export"])],
    });
    const { metadata } = await (await senderOf(bob, relay)).send({ to: alice.id, scopes: ["crm.*", "task:delegate"] });
    expect(metadata.result).toEqual([
      { scopes: ["crm.read"], constraints: [{ key: "max_rows", max: 5 }], expires_at: expect.any(Number) },
      ["not_narrower"],
    ]);
    expect(end.runs).toBe(2);
  });
});

describe("receiving", () => {
  const dispatcher = new Agent({ connect: { ca: ca.cert, lookup } });
  afterAll(() => dispatcher.destroy());
  const post = async (url, body, headers) => {
    const response = await fetch(url, {
      dispatcher,
      method: "POST",
      body: JSON.stringify(body),
      headers: { "content-type": "application/json", "a2a-version": "1.0", "a2a-extensions": URI, ...headers },
    });
    return { status: response.status, body: await response.json() };
  };
  const rpc = ({ url }, method, params, headers) =>
    post(`${url}/rpc`, { jsonrpc: "2.0", id: 1, method, params }, headers).then(({ body }) => body);
  const carrying = (metadata) => ({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: "hi" }], metadata },
  });
  const hop = (options, scopes = ["crm.read"]) =>
    rootOf(alice).grant(scopes, { to: carol, constraints: [{ key: "max_rows", max: 1 }], ...options });
  const envelope = (chain, htu, actions = []) => ({
    [URI]: {
      v: 1,
      chain: chain.tokens,
      task: { actions, context: { tenant: "acme" } },
      proof: chain.proof(alice.key, { htu }).jwt,
    },
  });

  test("a missing, forged, spliced, widened, expired, revoked, replayed or misdirected chain reaches neither the agent nor its store", async () => {
    const receiver = await receiverOf(gateOf(carol));
    const htu = `${receiver.url}/rpc`;
    const [revoked, used] = [hop(), envelope(hop(), htu)];
    await service.revoke({ issuer: alice.id, jti: revoked.hops[1].payload.jti });
    expect((await rpc(receiver, "SendMessage", carrying(used))).result.task).toBeDefined();
    const before = [receiver.runs, receiver.saves];
    const attempts = [
      [undefined, "chain_incomplete"],
      [{ [URI]: { v: 2 } }, "malformed"],
      [envelope(hop({ signer: newKey() }), htu), "signature_invalid"],
      [
        { [URI]: { ...envelope(hop(), htu)[URI], chain: [rootOf(alice).tokens[0], hop().tokens[1]] } },
        "par_hash_mismatch",
      ],
      [envelope(hop({}, ["mail.send"]), htu), "not_narrower"],
      [envelope(hop({ claims: { exp: now() - 1 } }), htu), "expired"],
      [envelope(revoked, htu), "revoked"],
      [used, "holder_binding_failed"],
      [envelope(hop(), "https://other.example/rpc"), "holder_binding_failed"],
      [
        envelope(hop({}, ["fs:read:/data"]), htu, [{ scope: "fs:read", resource: "/data/x", resolved: ["/data/x"] }]),
        "unresolvable",
      ],
      [envelope(hop(), htu, "not a list"), "malformed"],
    ];
    for (const [metadata, codes] of attempts)
      expect((await rpc(receiver, "SendMessage", carrying(metadata))).error).toMatchObject({
        code: -31403,
        data: [{ metadata: { codes } }],
      });
    expect(await post(`${receiver.url}/rest/message:send`, carrying())).toMatchObject({
      status: 403,
      body: { error: { details: [{ metadata: { fault: "DelegationUnprovable", decision_id: expect.any(String) } }] } },
    });
    expect([receiver.runs, receiver.saves]).toEqual(before);
  });

  test("a service that is down, or a narrowing that throws, refuses", async () => {
    for (const receiver of [
      await receiverOf(gateOf(carol, `http://127.0.0.1:${await freePort()}`)),
      await receiverOf(gateOf(carol), { narrow: () => Promise.reject(new Error("bug")) }),
    ]) {
      await expect((await senderOf(alice, receiver)).send()).rejects.toMatchObject({ name: "DecisionUnavailable" });
      expect(receiver.runs).toBe(0);
    }
  });

  test("attenu-guard's metadata is read, and not stored", async () => {
    const receiver = await receiverOf(gateOf(carol));
    const { tokens } = new Chain(legacy).grant(["crm.read"], { to: carol, claims: { sub: carol.id, aud: null } });
    const { result } = await rpc(
      receiver,
      "SendMessage",
      carrying({ "https://attenu.io/a2a/delegation-chain/v1": { v: 1, chain: tokens } }),
    );
    expect([receiver.runs, JSON.stringify(result).includes(tokens[0])]).toEqual([1, false]);
  });

  test("a call with no message needs a fresh proof, made for that call", async () => {
    const receiver = await receiverOf(gateOf(carol));
    const { id } = await (await senderOf(alice, receiver)).send();
    const proof = (claims) => ({ dpop: hop().proof(alice.key, { htu: `${receiver.url}/rpc`, ...claims }).jwt });
    const right = proof({ a2a_call: "getTask", a2a_task: id });
    const answers = [];
    for (const headers of [right, right, {}, proof(), proof({ a2a_call: "cancelTask", a2a_task: id })])
      answers.push((await rpc(receiver, "GetTask", { id }, headers)).error?.code);
    expect(answers).toEqual([undefined, -31403, -31403, -31403, -31403]);
  });

  test("a call's proof cannot be used again on another replica of the receiver", async () => {
    const first = await receiverOf(gateOf(carol));
    const second = await receiverOf(gateOf(carol), { store: first.store, publicUrl: first.url });
    const { id } = await (await senderOf(alice, first)).send();
    const proof = () => ({
      dpop: hop().proof(alice.key, { htu: `${first.url}/rpc`, a2a_call: "getTask", a2a_task: id }).jwt,
    });
    const captured = proof();
    const answers = [];
    for (const [replica, headers] of [
      [first, captured],
      [second, captured],
      [second, proof()],
    ])
      answers.push((await rpc(replica, "GetTask", { id }, headers)).error?.code);
    expect(answers).toEqual([undefined, -31403, undefined]);
  });

  test("a revoked sender cannot read, list or cancel the tasks that it started", async () => {
    const { a2a, send, inTask } = await senderOf(bob, await receiverOf(gateOf(carol)));
    const { id } = await send();
    const revocation = await service.revoke({ grantee: bob.id });
    const calls = [
      () => a2a.getTask({ id }),
      () => a2a.cancelTask({ id }),
      () => a2a.listTasks(ListTasksRequest.fromJSON({})),
    ];
    for (const call of calls) {
      await expect(call()).rejects.toMatchObject({ codes: ["revoked"] });
      await expect(inTask(call)).rejects.toMatchObject({ codes: ["revoked"] });
    }
    await service.call("DELETE", `/v1/revocations/${revocation.id}`);
    expect((await a2a.getTask({ id })).id).toBe(id);
  });

  test("though its client is an enforcer, a root needs a proof, unless its own principal is signed in", async () => {
    const userBuilder = async ({ headers }) => ({
      isAuthenticated: "x-user" in headers,
      userName: headers["x-user"] ?? "",
    });
    const receiver = await receiverOf(gateOf(carol), { userBuilder });
    const { tokens } = service.chain.grant(["crm.read"], { to: carol, claims: { sub: "acct:ann" } });
    const offer = (headers) => rpc(receiver, "SendMessage", carrying({ [URI]: { v: 1, chain: tokens } }), headers);
    for (const headers of [{}, { "x-user": "acct:ben" }]) expect((await offer(headers)).error.code).toBe(-31403);
    expect(receiver.runs).toBe(0);
    const { id } = (await offer({ "x-user": "acct:ann" })).result.task;
    const read = async (user) => (await rpc(receiver, "GetTask", { id }, { "x-user": user })).result?.id;
    expect([await read("acct:ann"), await read("acct:ben")]).toEqual([id, undefined]);
  });

  test("an option that is misspelt, and so would limit nothing, throws", async () => {
    await expect(guardServer(gateOf(carol), undefined, { narow: {} })).rejects.toThrow(/did you mean narrow/);
    expect(() => withGrant({ ...GRANT, constraint: [] })).toThrow(/did you mean constraints/);
    expect(() => gateOf(carol).run({ chain: [], narrowing: {} }, () => undefined)).toThrow(/no option "narrowing"/);
  });

  test("a task store that shows every sender's tasks to all is not served from", async () => {
    const receiver = await receiverOf(gateOf(carol), { store: new InMemoryTaskStore(() => "everyone") });
    const { id } = await (await senderOf(alice, receiver)).send();
    const { a2a, send } = await senderOf(bob, receiver);
    for (const attempt of [
      () => a2a.getTask({ id }),
      () => a2a.listTasks(ListTasksRequest.fromJSON({})),
      () => send(GRANT, { referenceTaskIds: [id] }),
    ]) {
      await expect(attempt()).rejects.toMatchObject({ codes: ["task_store_not_scoped"] });
    }
  });

  test("the card requires the extension, keeps its security schemes, and verifies with the A2A SDK", async () => {
    const { card } = await receiverOf(gateOf(carol));
    expect(card.capabilities.extensions).toEqual([
      {
        uri: URI,
        required: true,
        params: { principal: carol.id, keys: [{ ...carol.key.jwk, kid: carol.key.jkt }], revision: "2" },
      },
    ]);
    expect(card.securitySchemes.key.apiKeySecurityScheme.name).toBe("x-key");
    await expect(verifyAgentCardSignature(() => carol.key.jwk)(card)).resolves.toBeUndefined();
  });
});
