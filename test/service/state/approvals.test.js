// Approvals, on both stores.
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { Hopgate } from "../../../dist/sdk/index.js";
import { afterThisTest, startService } from "../../kit/lifecycle.js";
import { eventually, listening, scratch, sleep } from "../../kit/machine.js";
import { proxyOf, RawClient, scriptedServer, textOf } from "../../kit/mcp.js";
import { newDatabase } from "../../kit/postgres.js";
import { check, LARGE_PAYMENT } from "../../kit/rules.js";
import { client, outcomeOf, Service, TOKENS } from "../../kit/service.js";

const tokenOf = (id) => `${id}-token-0123456789`;
const data = scratch({ a: "", b: "" });
const RULES = {
  "site/large.rego": `${LARGE_PAYMENT}
needs_approval contains {"code": "vendor", "phase": "send"} if input.task.context.vendor`,
};
const configOf = (more) => ({
  policy_dir: scratch(RULES),
  filesystem_roots: [data],
  clients: [
    client("runtime", { enforcer: true, acts_for: ["*"] }),
    client("both", { roles: ["decide", "approver"], enforcer: true, acts_for: ["*"] }),
    client("controller", { roles: ["approver"] }),
    client("sales", { roles: ["approver"], approves_for: ["acct:sales-*"] }),
    client("admin", { roles: ["admin"] }),
  ],
  ...more,
});
const REQUIRED = "site/approval_required";

describe.each(["embedded", "PostgreSQL"])("on the %s store", (kind) => {
  let service;
  beforeAll(async () => {
    service = await new Service(
      configOf({ workers: 2, store: kind === "embedded" ? undefined : await newDatabase() }),
    ).start();
  });
  afterAll(() => service.stop());

  const rootOf = (options) => service.chain.grant(["pay.send", `fs:read:${data}`, "task:delegate"], options);
  const paying = (chain, args, rest) => chain.act("pay.send", { args: { amount: 750, ...args }, ...rest });
  const ask = async (request, token) => (await service.decide(request, token)).approval.id;
  const answer = (id, approve, by = "controller") =>
    service.call("POST", `/v1/approvals/${id}`, { approve }, tokenOf(by));
  const get = (id, by = "controller") => service.call("GET", `/v1/approvals/${id}`, undefined, tokenOf(by));

  test("racing requests share one approval, racing answers have one winner, and it is used once", async () => {
    const request = paying(rootOf());
    const ten = (work) => Promise.all(Array.from({ length: 10 }, work));
    const [id, another] = new Set(await ten(() => ask(request)));
    expect(another).toBeUndefined();
    expect((await ten(() => answer(id, true))).map(({ status }) => status).sort()).toEqual([
      200,
      ...Array(9).fill(409),
    ]);
    await service.stop("SIGKILL");
    await service.start();
    const decisions = await ten(() => service.decide(request));
    expect(decisions.filter(({ allow }) => allow)).toMatchObject([{ approval: { id } }]);
    expect([(await get(id)).body.status, await service.metric('hopgate_approvals_total{status="used"}')]).toEqual([
      "used",
      1,
    ]);
    expect((await service.cli("audit", "replay", "--json")).json).toMatchObject({ changed: [], not_replayable: [] });
    expect((await service.cli("audit", "show", decisions.find(({ allow }) => allow).decision_id)).stdout).toContain(id);
  });

  test("it is bound to the secrets that it masks, the context, the holder and where a link leads", async () => {
    const link = `${data}/${kind}/link`;
    mkdirSync(`${data}/${kind}`);
    symlinkSync("../a", link);
    const chain = rootOf();
    const call = ({ password = "hunter2-hunter2", context, holder = chain } = {}) =>
      holder.act("fs:read", { resource: link, args: { amount: 750, password }, context });
    const id = await ask(call());
    expect((await answer(id, true)).body).toMatchObject({
      masked: true,
      actions: [{ args: { password: "[masked]" } }],
      resolved: [[`${data}/a`]],
    });
    const others = [
      { password: "another-secret" },
      { context: { a: "b" } },
      { holder: chain.grant([`fs:read:${data}`]) },
    ];
    for (const change of others) expect(await service.outcome(call(change))).toBe(REQUIRED);
    const relink = (to) => [rmSync(link), symlinkSync(to, link)];
    relink("../b");
    expect(await service.outcome(call())).toBe(REQUIRED);
    relink("../a");
    expect(await service.outcome(call())).toBe("allow");
  });

  test("it is bound to each link of a directory, also where they are too many to log", async () => {
    const directory = `${data}/many-${kind}`;
    mkdirSync(directory);
    for (let n = 0; n < 400; n++) symlinkSync(`../${n}-${"x".repeat(200)}`, `${directory}/${n}`);
    const request = rootOf().act("fs:read", { resource: directory, args: { amount: 750 } });
    await answer(await ask(request), true);
    symlinkSync("../a", `${directory}/another`);
    expect(await service.outcome(request)).toBe(REQUIRED);
    rmSync(`${directory}/another`);
    expect(await service.outcome(request)).toBe("allow");
  });

  test("nobody answers what they asked for or uses what they approved, and approves_for hides the rest", async () => {
    const request = paying(rootOf());
    const id = await ask(request);
    expect(await ask(request, tokenOf("both"))).toBe(id);
    const statuses = await Promise.all(
      ["both", "sales", "admin"].map(async (by) => (await answer(id, true, by)).status),
    );
    expect([statuses, (await get(id, "sales")).status, (await get("%00")).status]).toEqual([[403, 404, 403], 404, 404]);

    const other = paying(rootOf({ claims: { sub: "acct:sales-1" } }));
    const otherId = await ask(other);
    expect(
      (await service.call("GET", "/v1/approvals", undefined, tokenOf("sales"))).body.approvals.map(
        (approval) => approval.id,
      ),
    ).toEqual([otherId]);
    await answer(otherId, true, "both");
    expect([await service.outcome(other, tokenOf("both")), await service.outcome(other)]).toEqual([REQUIRED, "allow"]);
  });

  test("a hand-over is approved for what it grants, though its token is minted anew", async () => {
    const root = rootOf();
    const to = root.grant(["pay.send"]).holder;
    const sending = (...scopes) => root.grant(scopes, { to }).request("send", [], { context: { vendor: "a" } });
    await answer(await ask(sending("pay.send")), true);
    expect([
      await service.outcome(sending("pay.send", "task:delegate")),
      await service.outcome(sending("pay.send")),
    ]).toEqual([REQUIRED, "allow"]);
  });

  test("a root's pending approvals are capped, and a call that cannot be shown whole is not asked about", async () => {
    const chain = rootOf();
    expect(await service.outcome(paying(chain, { memo: "a".repeat(200_000) }))).toBe("site/approval_unavailable");
    const decisions = await Promise.all(Array.from({ length: 25 }, (_, n) => service.decide(paying(chain, { n }))));
    expect(decisions.map(outcomeOf).filter((outcome) => outcome === REQUIRED)).toHaveLength(20);
  });
});

describe("a caller that waits", () => {
  async function start() {
    const notices = [];
    const hook = createServer(async (request, response) => [notices.push(await json(request)), response.end()]);
    afterThisTest(() => hook.close().closeAllConnections());
    const service = await startService(
      configOf({ approvals: { notify_url: `http://127.0.0.1:${await listening(hook)}` } }),
    );
    const answerNext = async (approve) => {
      const id = await eventually(() => notices.shift().id);
      await service.call("POST", `/v1/approvals/${id}`, { approve }, tokenOf("controller"));
    };
    return { service, answerNext, chain: service.chain.grant(["pay.send"]) };
  }

  test("as a tool runs once approved, and stops when it is rejected, cancelled or out of time", async () => {
    const { service, answerNext, chain } = await start();
    const agent = { id: chain.holder.id, key: chain.holder.key.privateJwk };
    const payWithin = (approvalWaitMs) => {
      const gate = new Hopgate({ url: service.url, token: TOKENS.runtime, agent, approvalWaitMs });
      return gate.run({ chain: chain.tokens }, () => gate.task.tool({ scope: "pay.send" }, () => "paid"));
    };
    const pay = payWithin(50_000);
    expect((await Promise.all([pay({ amount: 501 }), answerNext(true)]))[0]).toBe("paid");
    expect((await Promise.all([pay({ amount: 502 }), answerNext(false)]))[0].reasons[0].code).toBe("approval_rejected");
    const unanswered = [
      pay({ amount: 503 }, { abortSignal: AbortSignal.timeout(200) }),
      payWithin(200)({ amount: 504 }),
      payWithin()({ amount: 505 }),
    ];
    for (const denial of await Promise.all(unanswered))
      expect(denial).toMatchObject({
        approval: { id: expect.any(String) },
        message: expect.stringMatching(/person has been asked.*same call/),
      });
  });

  test("behind the proxy reaches the server once approved, and never once the host has cancelled", async () => {
    const { service, answerNext, chain } = await start();
    const server = scriptedServer();
    const setUp = { chain, tools: { tools: { pay: { scope: "pay.send" } } }, server: server.command };
    const host = new RawClient(proxyOf(service, { ...setUp, options: ["--wait-for-approval", "50"] }));
    afterThisTest(() => host.close());
    host.send({ id: 1, method: "tools/call", params: { name: "pay", arguments: { amount: 501 } } });
    await eventually(async () => expect((await service.call("GET", "/v1/approvals")).body.total).toBe(1));
    host.send({ method: "notifications/cancelled", params: { requestId: 1 } });
    await host.request("ping");
    await answerNext(true);
    await sleep(600);
    expect(textOf((await Promise.all([host.call("pay", { amount: 502 }), answerNext(true)]))[0].result)).toBe("ran");
    expect(server.received().filter((line) => line.includes("amount"))).toEqual([expect.stringContaining("502")]);
  });
});

test("a case says what a person has answered, also for a rule that reads marks", async () => {
  const rules = `package hopgate.site
mark contains "seen" if input.task.actions[_].scope == "crm.read"
needs_approval contains {"code": "leak"} if "seen" in input.marks
needs_approval contains {"code": "typo", "phase": "acts"} if input.task.id == "typo"`;
  const base = { grants: [{ scopes: ["a.b"] }], task: { actions: [{ scope: "a.b" }] }, marks: ["seen"] };
  const cases = [
    { marks: [], expect: [] },
    { expect: ["approval_required"] },
    { approved: ["other"], expect: ["approval_required"] },
    { approved: ["leak"], expect: [] },
    { rejected: ["leak"], expect: ["approval_rejected"] },
    { task: { ...base.task, id: "typo" }, marks: [], expect: ["policy_error"] },
  ].map((change, n) => ({ ...base, name: `case ${n}`, ...change }));
  expect((await check({ "site/a.rego": rules, "a.yaml": { cases } })).json).toMatchObject({
    ok: true,
    tests: { cases: 6 },
  });
});
