// One suite for both stores: two workers on the embedded one, and two replicas on PostgreSQL.
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { createLogger } from "../../../dist/core/runtime/logger.js";
import { identifyStore } from "../../../dist/service/state/identify.js";
import { openStore } from "../../../dist/service/state/open.js";
import { afterThisTest } from "../../kit/lifecycle.js";
import { eventually, scratch } from "../../kit/machine.js";
import { newDatabase } from "../../kit/postgres.js";
import { Service, TOKENS } from "../../kit/service.js";
import { newAgent, now, signJws } from "../../kit/tokens.js";

const SCOPES = ["pay.send", "task:delegate"];
const budget = (type, bound, key = "max_spend") => ({ constraints: [{ key, [type]: bound }] });
const pay = (chain, ...amounts) =>
  chain.request(
    "act",
    amounts.map((spend) => ({ scope: "pay.send", args: { spend } })),
  );
const changes = (totals = {}) => ({ totals: new Map(Object.entries(totals)), admissions: [], approvals: [] });

describe.each(["embedded", "postgres"])("the %s store", (kind) => {
  const service = new Service();
  const nodes = [service];
  beforeAll(async () => {
    service.configure(kind === "postgres" ? { store: await newDatabase() } : { workers: 2 });
    if (kind === "postgres") nodes.push(new Service(service.config, service.issuer));
    await Promise.all(nodes.map((node) => node.start()));
  });
  afterAll(() => Promise.all(nodes.map((node) => node.stop("SIGKILL"))));

  const race = async (requests, token) =>
    (await Promise.all(requests.map((request, n) => nodes[n % nodes.length].decide(request, token)))).filter(
      ({ allow }) => allow,
    ).length;

  test("the answer shows what is left, and only an allowed act is debited, all or nothing", async () => {
    const chain = service.chain.grant(SCOPES, budget("max_lifetime", 0.3));
    const steps = [
      { ...pay(chain, 0.3), phase: "send" },
      { ...pay(chain, 0.3), audience: "other" },
      pay(chain, 0.2, 0.2),
      pay(chain, 0.1),
      pay(chain, 0.1, 0.1),
      pay(chain, 5e-324),
    ];
    const seen = [];
    for (const request of steps)
      seen.push(await service.decide(request).then(({ allow, budgets }) => [allow, budgets[0].remaining]));
    expect(seen).toEqual([
      [true, 0.3],
      [false, 0.3],
      [false, 0.3],
      [true, 0.2],
      [true, 0],
      [false, 0],
    ]);
  });

  test("racing siblings cannot spend more than their parent's subtree budget", async () => {
    const parent = service.chain.grant(SCOPES, budget("max_subtree", 100));
    const children = [0, 1, 2].map(() => parent.grant(SCOPES, budget("max_subtree", 60)));
    expect(await race(Array.from({ length: 150 }, (_, n) => pay(children[n % 3], 2.5)))).toBe(40);
  });

  test("a token that is signed twice has one budget", async () => {
    const parent = service.chain.grant(SCOPES, { to: newAgent("ES256") });
    const chain = parent.grant(SCOPES, budget("max_lifetime", 1));
    const twin = signJws({ typ: "at+jwt", jwk: parent.holder.key.jwk }, chain.hops[1].payload, parent.holder.key);
    expect(twin).not.toBe(chain.tokens[1]);
    expect(await race([pay(chain, 1), { ...pay(chain, 1), chain: [chain.tokens[0], twin] }])).toBe(1);
  });

  test("a proof that is raced is accepted once", async () => {
    const chain = service.chain.grant(SCOPES);
    expect(await race(Array(30).fill({ ...pay(chain, 1), proof: chain.proof(chain.holder.key) }), TOKENS.gateway)).toBe(
      1,
    );
  });

  test("a revocation, and its lifting, hold everywhere once they are answered", async () => {
    for (let round = 0; round < 10; round++) {
      const chain = service.chain.grant(SCOPES);
      const requests = Array(6).fill(pay(chain, 1));
      const { id } = await service.revoke({ grantee: chain.holder.id });
      expect(await race(requests)).toBe(0);
      await service.call("DELETE", `/v1/revocations/${id}`);
      expect(await race(requests)).toBe(6);
    }
  });

  test("a call with no chain is let in once anywhere, for the principals whose last chain is not revoked", async () => {
    const [sender, receiver] = [newAgent(), newAgent()];
    const chainOf = (sub) =>
      service.chain.grant(SCOPES, { to: sender, claims: { sub } }).grant(SCOPES, { to: receiver });
    const chains = ["ann", "ben"].map(chainOf);
    for (const chain of chains)
      await service.decide(chain.request("receive", [], { proof: chain.proof(sender.key), caller: {} }));
    const call = (members) => ({ audience: receiver.id, proof: chains[0].proof(sender.key), ...members });
    const ask = async (request, node = nodes.at(-1)) => {
      const { body } = await node.call("POST", "/v1/calls", request, TOKENS.runtime);
      return body.allow ? body.principals : body.reasons[0].code;
    };
    const once = call();
    expect([await ask(once, nodes[0]), await ask(once)]).toEqual([["ben", "ann"], "holder_binding_failed"]);
    expect([await ask(call({ principal: "ann" })), await ask(call({ principal: "cy" }))]).toEqual([["ann"], []]);
    await service.revoke({ issuer: service.issuer.id, jti: chains[0].hops[0].payload.jti });
    expect([await ask(call()), await ask(call({ principal: "ann" }))]).toEqual([["ben"], "revoked"]);
    await service.revoke({ grantee: sender.id });
    expect([await ask(call()), await ask(call({ principal: "cy" }))]).toEqual(["revoked", "revoked"]);
    expect((await service.call("POST", "/v1/calls", call(), TOKENS.gateway)).status).toBe(403);
  });

  test("a debit, a used proof and a revocation survive a crash", async () => {
    const [budgeted, revoked] = [service.chain.grant(SCOPES, budget("max_lifetime", 10)), service.chain.grant(SCOPES)];
    const proven = { ...pay(budgeted, 7), proof: budgeted.proof(budgeted.holder.key) };
    expect(await service.outcome(proven)).toBe("allow");
    await service.revoke({ grantee: revoked.holder.id });
    await service.stop("SIGKILL");
    await service.start();
    expect(await service.outcome(proven)).toBe("holder/holder_binding_failed scope/ceiling_exceeded");
    expect(await service.outcome(pay(revoked, 1))).toBe("freshness/revoked");
  });

  async function openOwnStore() {
    const config = { state_dir: scratch(), store: kind === "postgres" ? await newDatabase() : undefined };
    const logger = createLogger("silent");
    const store = await openStore(config, await identifyStore(config, false, logger), logger);
    afterThisTest(() => store.close());
    return store;
  }

  test("a sweep removes the proofs and totals that have expired, and no others", async () => {
    const store = await openOwnStore();
    const rows = [
      { id: "old", expiresAt: 100, lifetime: -1000 },
      { id: "live", expiresAt: 300, lifetime: -1000 },
    ];
    await store.transact(rows, rows, [], () => changes({ old: "1", live: "2" }));
    await store.sweep(200);
    let held;
    await store.transact(rows, rows, [], (holdings) => ((held = holdings), changes()));
    expect([[...held.usedProofs], Object.fromEntries(held.totals)]).toEqual([["live"], { old: "0", live: "2" }]);
  });

  test("a sweep by a clock that is a year ahead removes nothing that is live", async () => {
    const store = await openOwnStore();
    const rows = [{ id: "live", expiresAt: now() + 60, lifetime: 60 }];
    await store.transact(rows, rows, [], () => changes({ live: "2" }));
    await store.sweep(now() + 365 * 86_400);
    let held;
    await store.transact(rows, rows, [], (holdings) => ((held = holdings), changes()));
    expect([[...held.usedProofs], held.totals.get("live")]).toEqual([["live"], "2"]);
  });

  test("a revocation's epoch is not set back with the clock, at the start or later", async () => {
    const preload = `const real = Date.now; let behind = BEHIND; process.on("SIGUSR2", () => (behind = 3600_000)); Date.now = () => real() - behind;`;
    const own = new Service({ store: kind === "postgres" ? await newDatabase() : undefined });
    afterThisTest(() => own.stop("SIGKILL"));
    for (const behind of ["0", "3600_000"]) {
      const directory = scratch({ "clock.cjs": preload.replace("BEHIND", behind) });
      await own.start({ env: { NODE_OPTIONS: `--require ${directory}/clock.cjs` } });
      own.process.kill("SIGUSR2");
      await eventually(async () =>
        expect(await own.outcome(own.chain.grant(SCOPES).act())).toBe("verification/expired"),
      );
      expect((await own.revoke({ grantee: "a", allow_reissue: true })).epoch).toBeGreaterThan(now() - 30);
      await own.stop();
    }
  });

  test("a transaction that fails leaves nothing behind", async () => {
    const store = await openOwnStore();
    const rows = [{ id: "a", expiresAt: 1e10, lifetime: 60 }];
    await expect(
      store.transact(rows, [], [], () => {
        throw new Error("no");
      }),
    ).rejects.toThrow("The store cannot");
    await store.transact(rows, [], [], ({ usedProofs }) => (expect(usedProofs.size).toBe(0), changes()));
  });

  test("a new revocation is added to the view, which is not built again", async () => {
    const store = await openOwnStore();
    const revocation = (id) => ({ id, epoch: 1, client: "c", grantee: id });
    await store.revoke(revocation("a"));
    const [first] = store.revocations().list();
    expect([await store.revoke(revocation("b"), 2), await store.revoke(revocation("c"), 2)]).toEqual([true, false]);
    await eventually(() =>
      expect(
        store
          .revocations()
          .list()
          .map(({ id }) => id),
      ).toEqual(["a", "b"]),
    );
    expect(store.revocations().list()[0]).toBe(first);
  });
});
