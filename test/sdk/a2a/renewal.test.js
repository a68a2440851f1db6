import { describe, expect, test } from "@jest/globals";
import { decodeJwt } from "jose";
import { guardClient, withGrant } from "../../../dist/sdk/a2a/index.js";
import {
  callerOf,
  eventsOf,
  IN_BACKGROUND,
  messageOf,
  paramsOf,
  rpc,
  said,
  startAgent,
  URI,
} from "../../kit/agents.js";
import { serviceForAll } from "../../kit/lifecycle.js";
import { eventually, sleep } from "../../kit/machine.js";
import { newAgent, now } from "../../kit/tokens.js";

const service = serviceForAll();
const SHORT = { ttlSeconds: 3 };
const BUDGET = [{ key: "max_calls", max_lifetime: 2 }];
const lastClaims = (gate) => decodeJwt(gate.task.chain.at(-1));
/** Until the token that the task has now has expired. */
const outlive = (gate) => sleep(lastClaims(gate).exp * 1000 + 100 - Date.now());
const posts = ({ host }) => host.seen.filter(({ method }) => method === "POST").length;

describe("between the guards", () => {
  test.each([
    ["JSONRPC", "1.0"],
    ["HTTP+JSON", "1.0"],
    ["JSONRPC", "0.3"],
  ])("over %s %s, a stream's work goes on under the same grant and the same budget", async (binding, version) => {
    const agent = await startAgent(service, {
      versions: [version],
      async work({ gate, use }) {
        const first = await use("crm.read");
        await outlive(gate);
        return [first, await use("crm.export"), await use("crm.read"), await use("crm.read")];
      },
    });
    const caller = await callerOf(service, agent, { preferredTransports: [binding], legacyCompat: true });
    const events = await eventsOf(caller.stream({ ...SHORT, constraints: BUDGET }));
    expect(said(events.at(-1))).toEqual(["ok", "scope_not_granted", "ok", "ceiling_exceeded"]);
    expect(agent.requests).toHaveLength(1);
  });

  test("it reaches the last of three hops, whose budget lasts through its parents' renewals", async () => {
    const handingTo =
      (next, grant) =>
      async ({ gate }) => {
        const client = await guardClient(gate).createFromUrl(next.url);
        return said(await client.sendMessage(messageOf(), withGrant({ to: next.id, ...grant })));
      };
    const last = await startAgent(service, {
      async work({ gate, use }) {
        const results = [await use("crm.read")];
        for (const round of [1, 2]) results[round] = await outlive(gate).then(() => use("crm.read"));
        return results;
      },
    });
    const onward = { scopes: ["crm.read", "task:delegate"] };
    const second = await startAgent(service, { work: handingTo(last, { scopes: ["crm.read"], constraints: BUDGET }) });
    const first = await startAgent(service, { work: handingTo(second, onward) });
    const answer = await (await callerOf(service, first)).send({ ...onward, ttlSeconds: 4 });
    expect(said(answer)).toEqual(["ok", "ok", "ceiling_exceeded"]);
  });

  test("a task in the background is renewed until it ends, and no longer", async () => {
    const agent = await startAgent(service, { work: ({ gate, use }) => outlive(gate).then(() => use("crm.read")) });
    const caller = await callerOf(service, agent);
    const { id } = await caller.send(SHORT, IN_BACKGROUND);
    await eventually(async () => expect(said(await caller.call("getTask", { id }))).toBe("ok"));
    await sleep(2000);
    const settled = posts(agent);
    await sleep(3000);
    expect(posts(agent)).toBe(settled);
  });

  test("a revoked token is not revived, and none outlives the sender's chain", async () => {
    const revoked = await startAgent(service, {
      async work({ gate, use }) {
        const { iss: issuer, jti } = lastClaims(gate);
        await service.revoke({ issuer, jti });
        return outlive(gate).then(() => use("crm.read"));
      },
    });
    const orphan = await startAgent(service, { work: ({ gate, use }) => outlive(gate).then(() => use("crm.read")) });
    const callers = [await callerOf(service, revoked), (await callerOf(service, orphan)).under({ exp: now() + 3 })];
    expect((await Promise.all(callers.map(({ send }) => send(SHORT)))).map(said)).toEqual(["expired", "expired"]);
    expect([posts(revoked), posts(orphan)]).toEqual([1, 1]);
  });
});

describe("on the wire", () => {
  const sender = newAgent();
  const root = service.chain.grant(["crm.*", "task:delegate"], { to: sender });
  const firstFor = (to) =>
    root.grant(["crm.read"], { to, constraints: BUDGET, claims: { exp: now() + 60, hopgate_renewal: {} } });
  const renewalOf = ({ hops: [, { to, payload }] }, changes, scopes = ["crm.read"]) => {
    const { jti, iat, exp, par_hash } = payload;
    const claims = { jti, iat, exp: exp + 60, hopgate_renewal: { exp, par_hash }, ...changes };
    return root.grant(scopes, { to, constraints: BUDGET, claims });
  };

  test("the service keeps one total for a token and its renewals, and another for any look-alike", async () => {
    const first = firstFor(newAgent());
    const outcomes = [];
    for (const chain of [
      first,
      renewalOf(first),
      renewalOf(first, { exp: now() + 500 }),
      renewalOf(first, { iat: now() - 9 }),
    ])
      outcomes.push(await service.outcome(chain.act()));
    expect(outcomes).toEqual(["allow", "allow", "scope/ceiling_exceeded", "allow"]);
  });

  test.each([[[]], [true], [{ exp: 1 }], [{ exp: 1, par_hash: "a", jti: "b" }]])(
    "hopgate_renewal cannot be %j",
    async (value) => {
      const chain = root.grant(["crm.read"], { claims: { hopgate_renewal: value } });
      expect(await service.outcome(chain.act())).toBe("verification/malformed");
    },
  );

  test("a receiver takes only the same grant, from its sender, with a fresh proof", async () => {
    let task;
    const agent = await startAgent(service, { work: ({ gate }) => new Promise(() => (task = gate.task)) });
    const url = `${agent.url}/rpc`;
    const send = (envelope, more) =>
      rpc(url, "SendMessage", paramsOf({ metadata: { [URI]: { v: 1, ...envelope } }, ...more }));
    const proven = (chain, key = sender.key) => ({ chain: chain.tokens, proof: chain.proof(key, { htu: url }).jwt });
    const renew = async (renewal) => {
      const { result, error } = await send({ renewal });
      return error?.data[0].metadata.codes ?? result.message.metadata[URI].renewal;
    };
    const first = firstFor(agent);
    await send(proven(first), IN_BACKGROUND);
    const attempts = [
      [proven(renewalOf(first, {}, ["crm.*"])), "unknown"],
      [proven(firstFor(agent)), "unknown"],
      [proven(renewalOf(first), agent.key), "holder_binding_failed"],
      [{ chain: renewalOf(first).tokens }, "holder_binding_failed"],
      [proven(renewalOf(first, { exp: now() + 9000 })), "expired"],
      ...[null, "yes", { chain: [] }, { chain: ["a.b.c"] }].map((renewal) => [renewal, "malformed"]),
    ];
    for (const [renewal, outcome] of attempts) expect(await renew(renewal)).toBe(outcome);
    expect(task.chain).toEqual(first.tokens);
    const sound = proven(renewalOf(first));
    expect([await renew(sound), await renew(sound)]).toEqual(["renewed", "holder_binding_failed"]);
    expect([task.chain, agent.requests.length]).toEqual([sound.chain, 1]);
  });
});
