import { describe, expect, test } from "@jest/globals";
import { guardClient, withGrant } from "../../dist/sdk/a2a/index.js";
import { callerOf, gateOf, messageOf, paramsOf, rpc, said, startAgent, URI } from "../kit/agents.js";
import { serviceForAll, startService } from "../kit/lifecycle.js";
import { fileOf } from "../kit/mcp.js";
import { client, Service, TOKENS } from "../kit/service.js";
import { newAgent, now } from "../kit/tokens.js";

const onTrialUntil = (time) => ({
  clients: [
    client("runtime", { enforcer: true, acts_for: ["spiffe://acme.example/*"], observe_until: time }),
    client("admin", { roles: ["admin"] }),
  ],
});

describe("a client on trial", () => {
  const service = serviceForAll(onTrialUntil("2999-01-01"));

  test("its tools go ahead with the arguments as given, and `require` still throws", async () => {
    const chain = service.chain.grant(["crm.read"]);
    const gate = gateOf(service, chain.holder);
    const open = gate.tool({ resources: { path: "fs:read" } }, ({ path }) => path);
    expect(await gate.run({ chain: chain.tokens }, () => open({ path: "/a/../b" }))).toBe("/a/../b");
    await expect(gate.require(chain.act("pay.send"))).rejects.toMatchObject({
      decision: { allow: false, enforced: false },
    });
    expect(await gate.toolGuard.usable({ chain: chain.tokens }, ["pay.send"])).toEqual(["pay.send"]);
    expect((await service.call("GET", "/v1/decisions?decision=observed")).body.decisions).toHaveLength(2);
    expect(await service.metric("hopgate_observed_denials_total")).toBe(2);
  });

  test("a chain that is forged, expired or revoked is stopped all the same", async () => {
    const revoked = service.chain.grant(["crm.read"]);
    await service.revoke({ grantee: revoked.holder.id });
    const chains = [
      revoked,
      ...[{ signer: newAgent().key }, { claims: { exp: now() - 1 } }].map((bent) =>
        service.chain.grant(["crm.read"], bent),
      ),
    ];
    for (const chain of chains) {
      const gate = gateOf(service, chain.holder);
      const result = await gate.run({ chain: chain.tokens }, () => gate.tool({ scope: "pay.send" }, () => "ran")({}));
      expect(result.denied).toBe(true);
      await expect(gate.toolGuard.usable({ chain: chain.tokens }, ["pay.send"])).rejects.toHaveProperty("codes");
    }
  });

  test("its guards pass a wider grant, but a sender that is not proven gets none of that key's tasks", async () => {
    const agent = await startAgent(service, { work: ({ use }) => use("pay.send") });
    const caller = await callerOf(service, agent);
    const task = await caller.send({ scopes: ["pay.send"] });
    expect(said(task)).toBe("ok");
    const { id } = await caller.send();
    const chain = caller.root.grant(["crm.read"], { to: agent });
    const url = `${agent.url}/rpc`;
    const forged = chain.proof(newAgent().key, { htu: url }, { jwk: caller.key.jwk }).jwt;
    const params = paramsOf({ taskId: id, metadata: { [URI]: { v: 1, chain: chain.tokens, proof: forged } } });
    expect((await rpc(url, "SendMessage", params)).error.code).toBe(-32001);
  });
});

test("a trial that has ended is enforced, and its end must be a date", async () => {
  const service = await startService(onTrialUntil("2020-01-01"));
  expect(await service.decide(service.chain.grant(["crm.read"]).act("pay.send"))).not.toHaveProperty("enforced");
  await expect(new Service(onTrialUntil("1900000000000")).start()).rejects.toThrow("observe_until");
});

test("one request is found by its trace or its root through all its agents, and revoked from any decision", async () => {
  const service = await startService();
  const last = await startAgent(service, { work: ({ use }) => use("crm.read") });
  const middle = await startAgent(service, {
    async work({ gate }) {
      const onward = await guardClient(gate).createFromUrl(last.url);
      return said(await onward.sendMessage(messageOf(), withGrant({ to: last.id, scopes: ["crm.read"] })));
    },
  });
  const caller = await callerOf(service, middle);
  const grant = { scopes: ["crm.read", "task:delegate"] };
  const trace = "4bf92f3577b34da6a3ce929d0e0e4736";
  await caller
    .under()
    .send(grant, {}, { serviceParameters: { traceparent: `00-${"0".repeat(32)}-00f067aa0ba902b7-01` } });
  await caller.send(grant, {}, { serviceParameters: { Traceparent: `00-${trace}-00f067aa0ba902b7-01` } });

  const remote = (...args) =>
    service.cli(...args, "--url", service.url, "--token-file", fileOf(TOKENS.admin), "--json");
  const { decisions } = (await remote("audit", "search", "--trace", trace)).json;
  expect(decisions.map(({ phase }) => phase)).toEqual(["act", "receive", "send", "receive", "send"]);
  expect(decisions[2].target_url).toBe(`${last.url}/rpc`);
  expect((await remote("audit", "search", `--root=${decisions[0].root}`)).json.decisions).toEqual(decisions);
  expect((await remote("audit", "show", decisions[0].decision_id)).json.hops).toHaveLength(3);
  expect((await remote("audit", "show", "0-000001-00000000-00000000")).status).toBe(1);

  expect((await remote("revoke", "--decision", decisions[0].decision_id, "--grantee", "x")).status).toBe(2);
  const unverified = await service.decide({ ...caller.root.act(), chain: ["x"] });
  expect((await remote("revoke", "--decision", unverified.decision_id)).status).toBe(2);
  expect((await remote("revoke", "--decision", decisions[0].decision_id)).status).toBe(0);
  await expect(caller.send(grant)).rejects.toMatchObject({ codes: ["revoked"] });
  expect(said(await caller.under().send(grant))).toBe("ok");
});
