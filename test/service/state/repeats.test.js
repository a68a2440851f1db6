// Idempotency-Key, and the SDK's use of it.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { afterEach, describe, expect, jest, test } from "@jest/globals";
import { Hopgate } from "../../../dist/sdk/index.js";
import { Settlement } from "../../../dist/service/state/settlement.js";
import { afterThisTest, startService } from "../../kit/lifecycle.js";
import { freePort, listening, scratch } from "../../kit/machine.js";
import { newDatabase } from "../../kit/postgres.js";
import { outcomeOf, TOKENS } from "../../kit/service.js";

const LIMIT = `package hopgate.site
limit contains {"code": "spend", "key": input.principal, "per": "month", "max": 1000, "amount": input.task.actions[0].args.amount}
`;
const budgeted = (service, most) =>
  service.chain.grant(["pay.send"], { constraints: [{ key: "max_amount", max_lifetime: most }] });
const paying = (chain, amount) => chain.act("pay.send", { args: { amount } });
const gateOf = (url, { holder }, options) =>
  new Hopgate({ url, token: TOKENS.runtime, agent: { id: holder.id, key: holder.key.privateJwk }, ...options });

describe.each(["embedded", "PostgreSQL"])("on the %s store", (kind) => {
  const start = async (config) =>
    startService({ ...(kind === "embedded" ? { workers: 2 } : { store: await newDatabase() }), ...config });

  test("a repeat spends no budget, limit or proof again, and anything else does", async () => {
    const service = await start({ policy_dir: scratch({ "site/a.rego": LIMIT }) });
    const ask = async (request, key, token = TOKENS.runtime) =>
      (await service.call("POST", "/v1/decide", request, token, { "idempotency-key": key })).body;
    const chain = budgeted(service, 10);
    const request = { ...paying(chain, 7), proof: chain.proof(chain.holder.key) };
    const answers = await Promise.all([1, 2, 3, 4].map(() => ask(request, "a")));
    expect(answers.filter(({ repeated }) => repeated)).toHaveLength(3);
    for (const answer of answers)
      expect(answer).toMatchObject({ allow: true, budgets: [{ remaining: 3 }], limits: [{ remaining: 993 }] });
    expect(await service.metric("hopgate_repeated_decisions_total")).toBe(3);

    const spent = "holder/holder_binding_failed scope/ceiling_exceeded";
    expect([await ask(request, "b"), await ask(request, "a", TOKENS.gateway)].map(outcomeOf)).toEqual([spent, spent]);
    // A request that found its proof used cannot claim it by coming again.
    expect(outcomeOf(await ask(request, "b"))).toBe(spent);
    expect([await ask(paying(chain, 3), "a"), await ask(request, "a")].map(outcomeOf)).toEqual(["allow", "allow"]);
    expect(await service.outcome(paying(chain, 1))).toBe("scope/ceiling_exceeded");
    await service.revoke({ grantee: chain.holder.id });
    expect(outcomeOf(await ask(request, "a"))).toBe("freshness/revoked");
    expect((await service.cli("audit", "replay", "--json")).json).toMatchObject({ changed: [], not_replayable: [] });
    for (const key of ["", "a, b", "a".repeat(256)]) expect(await ask(request, key)).toMatchObject({ status: 400 });
  });

  test("restarts under traffic fail no tool call, and spend nothing twice", async () => {
    const service = await start({ listen: `127.0.0.1:${await freePort()}`, workers: 1 });
    const chain = budgeted(service, 1e6);
    const gate = gateOf(service.url, chain, { timeoutMs: 25_000 });
    const pay = gate.run({ chain: chain.tokens }, () => gate.task.tool({ scope: "pay.send" }, () => "paid"));
    const results = [];
    let isDone = false;
    const callers = Array.from({ length: 8 }, async () => {
      while (!isDone) results.push(await pay({ amount: 1 }));
    });
    for (const signal of ["SIGKILL", "SIGTERM", "SIGKILL"]) {
      for (let call = 0; call < 20; call++) results.push(await pay({ amount: 1 }));
      await service.stop(signal);
      await service.start();
    }
    isDone = true;
    await Promise.all(callers);
    expect(new Set(results)).toEqual(new Set(["paid"]));
    expect((await service.decide(paying(chain, 0))).budgets[0].remaining).toBe(1e6 - results.length);
  });
});

test("the SDK keeps one key for an invocation whose answer is lost, and makes another for the next", async () => {
  const service = await startService();
  const keys = [];
  const lossy = createServer(async (request, response) => {
    const key = request.headers["idempotency-key"];
    const { body } = await service.call("POST", request.url, await text(request), TOKENS.runtime, {
      "idempotency-key": key,
    });
    if (keys.push(key) % 3 === 0) response.end(JSON.stringify(body));
    else response.destroy();
  });
  afterThisTest(() => lossy.close().closeAllConnections());
  const chain = budgeted(service, 10);
  const gate = gateOf(`http://127.0.0.1:${await listening(lossy)}`, chain);
  expect(await gate.decide(paying(chain, 6))).toMatchObject({ allow: true, repeated: true });
  expect(await gate.decide(paying(chain, 6))).toMatchObject({ allow: false });
  expect([keys.length, new Set(keys).size]).toEqual([6, 2]);
});

afterEach(() => jest.useRealTimers());

test("a key lasts 60 seconds from the first attempt, however often it is used", () => {
  jest.useFakeTimers();
  const locked = {
    approvals: [],
    usedProofs: new Set(),
    totals: new Map([
      ["total", "0"],
      ["receipt", "0"],
    ]),
  };
  const settlement = new Settlement(locked, undefined);
  const needs = { charges: [{ account: "total", amount: "1" }], debits: true, receipt: { account: "receipt" } };
  const totals = [0, 59, 2].map((seconds) => {
    jest.advanceTimersByTime(1000 * seconds);
    settlement.settle(needs, () => ({ allow: true }));
    return settlement.changes.totals.get("total");
  });
  expect(totals).toEqual(["1", "1", "2"]);
});
