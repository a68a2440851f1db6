// Site rules that remember, on both stores, with two processes that share each.
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { drawsOf } from "../../../dist/core/policy/limits.js";
import { scratch } from "../../kit/machine.js";
import { newDatabase, query } from "../../kit/postgres.js";
import { check } from "../../kit/rules.js";
import { outcomeOf, Service } from "../../kit/service.js";
import { newIssuer } from "../../kit/tokens.js";

const site = (body) => `package hopgate.site\n\n${body}\n`;
const RULES = {
  "site/spend.rego":
    site(`limit contains {"code": "spend", "key": [input.principal, key], "per": "month", "max": most, "action": i, "amount": amount} if {
    some i, action in input.task.actions
    action.scope == "pay.send"
    "pay.send" in input.effective.scopes
    key := object.get(action.args, "payee", "")
    most := object.get(action.args, "most", 1)
    amount := object.get(action.args, "amount", null)
  }`),
  "site/leak.rego": site(`mark contains "seen" if input.task.actions[_].scope == "crm.read"
    mark contains label if some label in input.task.actions[_].args.labels
    deny contains {"code": "leak"} if { "seen" in input.marks; input.task.actions[_].scope == "mail.send" }`),
};
const SCOPES = ["pay.send", "crm.read", "mail.send", "task:delegate"];

describe.each(["embedded", "PostgreSQL"])("on the %s store", (kind) => {
  const issuer = newIssuer();
  let nodes;
  let store;
  let turn = 0;
  beforeAll(async () => {
    store = kind === "embedded" ? undefined : await newDatabase();
    const places = store ? [{ store }, { store }] : [{ workers: 2 }];
    nodes = places.map((place) => new Service({ policy_dir: scratch(RULES), ...place }, issuer));
    for (const node of nodes) await node.start();
  });
  afterAll(() => Promise.all(nodes.map((node) => node.stop())));

  const any = () => nodes[turn++ % nodes.length];
  const rootOf = (sub = crypto.randomUUID(), constraints = []) =>
    any().chain.grant(SCOPES, { constraints, claims: { sub } });
  const paying = (chain, ...all) =>
    chain.request(
      "act",
      all.map((args) => ({ scope: "pay.send", args })),
    );
  const pay = (chain, ...amounts) => any().outcome(paying(chain, ...amounts.map((amount) => ({ amount }))));

  test("a total is exact, is shared by a principal's roots, and holds in a race", async () => {
    const sub = crypto.randomUUID();
    expect(await any().decide(paying(rootOf(sub), { amount: 0.1 }, { amount: 0.1 }))).toMatchObject({
      limits: [{ code: "spend", per: "month", remaining: 0.8 }],
    });
    const raced = await Promise.all(Array.from({ length: 30 }, () => pay(rootOf(sub), 0.1)));
    expect(raced.filter((outcome) => outcome === "allow")).toHaveLength(8);
    expect([await pay(rootOf(sub), 0), await pay(rootOf(), 1)]).toEqual(["allow", "allow"]);
  });

  test("only an allowed act counts, with its budget or not at all", async () => {
    const chain = rootOf(undefined, [{ key: "max_calls", max_lifetime: 1 }]);
    for (const amount of [-1, "1", null, undefined, 1.5]) expect(await pay(chain, amount)).toBe("site/spend");
    expect(await any().outcome(paying(chain, { amount: 1, most: 9 }, { amount: 1 }))).toBe(
      "scope/ceiling_exceeded site/spend",
    );
    for (const args of [{}, { amount: 1 }])
      expect(await any().outcome({ ...paying(chain, args), phase: "send" })).toBe("allow");
    expect(await pay(chain, 1)).toBe("allow");
  });

  test("a limit's rule sees what a narrow leaves, and a malformed entry denies", async () => {
    const request = { ...paying(rootOf(), { amount: 2 }), narrow: { scopes: ["crm.read"] } };
    expect(await any().outcome(request)).toBe("scope/scope_not_granted");
    expect((await any().decide(paying(rootOf(), { amount: 1, most: "9" }))).reasons).toMatchObject([
      { code: "policy_error", gate: "site", message: expect.stringContaining("max that is a number") },
    ]);
  });

  test("a mark reaches a sibling, survives a crash, and is logged, counted and replayed", async () => {
    const root = rootOf();
    const [reader, mailer] = [
      root.grant(["crm.read"], { claims: { sub: root.hops[0].payload.sub } }),
      root.grant(["mail.send"]),
    ];
    expect(await any().outcome(mailer.act("mail.send"))).toBe("allow");
    const [first] = nodes;
    const { decision_id: id, marks } = await first.decide(reader.act("crm.read"));
    expect([marks, await first.metric('hopgate_marks_total{mark="seen"}')]).toEqual([["seen"], 1]);
    for (const node of nodes) await node.stop("SIGKILL");
    for (const node of nodes) await node.start();
    expect([await any().outcome(mailer.act("mail.send")), await any().outcome(rootOf().act("mail.send"))]).toEqual([
      "site/leak",
      "allow",
    ]);
    expect((await first.cli("audit", "show", id)).stdout).toMatch(/new mark +seen/);
    expect((await first.cli("audit", "replay", "--json")).json).toMatchObject({ changed: [], not_replayable: [] });
    const renamed = scratch({ "site/a.rego": RULES["site/spend.rego"].replace('"spend"', '"other"') });
    const { json } = await first.cli("audit", "replay", "--json", "--policy-dir", renamed);
    expect(json.not_replayable.length).toBeGreaterThan(0);
  });

  test("a client cannot grow marks or totals without bound, and a denial stores nothing", async () => {
    const chain = rootOf();
    const labelled = (labels) => any().outcome(chain.act("mail.send", { args: { labels } }));
    expect(await labelled(Array.from({ length: 64 }, (_, n) => `m${n}`))).toBe("allow");
    for (const label of ["one more", 5, "", "a\0"]) expect(await labelled([label])).toBe("site/policy_error");
    const payees = (round) => Array.from({ length: 250 }, (_, n) => ({ payee: `${round} ${n}`, amount: 0.1 }));
    for (let round = 0; round < 40; round++) expect(await any().outcome(paying(chain, ...payees(round)))).toBe("allow");
    const rows = async () => store && (await query(store, "SELECT count(*) FROM hopgate_totals"))[0].count;
    const before = await rows();
    expect(outcomeOf(await any().decide(paying(chain, ...payees(40))))).toBe("site/too_many_totals");
    expect([await rows(), await any().outcome(paying(chain, ...payees(0)))]).toEqual([before, "allow"]);
  });
});

test.each([
  ["hour", "2027-12-31T23:00:00Z", "2028-01-01T00:00:00Z"],
  ["day", "2028-02-28T00:00:00Z", "2028-02-29T00:00:00Z"],
  ["month", "2027-12-01T00:00:00Z", "2028-01-01T00:00:00Z"],
])("a total of the %s lasts from %s until %s", (per, start, end) => {
  const [from, until] = [start, end].map((time) => Date.parse(time) / 1000);
  const at = (time) => drawsOf([{ code: "a", key: 1, per, max: 1 }], { root: {} }, time)[0];
  const sameAsFirst = [from - 1, until - 1, until].map((time) => at(time).account === at(from).account);
  expect([sameAsFirst, at(from).expiresAt]).toEqual([[false, true, false], until]);
});

test.each([
  ['deny contains "no" if "a" in input.marks', /a.rego:3: it reads input.marks, and no rule adds to mark/],
  [
    'mark contains "a" if true\nlimit contains {"code": "a"} if seen\nseen if "a" in input.marks',
    /a.rego:5: a limit cannot depend/,
  ],
  ['limits contains {"code": "a"} if true', /nothing reads limits/],
])("%s is rejected", async (body, cause) => {
  expect((await check({ "site/a.rego": site(body) }, "check")).json.error).toMatch(cause);
});

test("a constant named limit is only a constant", async () => {
  const files = {
    "site/a.rego": site('limit := 500\ndeny contains {"code": "large"} if input.task.actions[_].args.n > limit'),
    "a.yaml":
      "cases: [{ name: a, grants: [{ scopes: [a.b] }], task: { actions: [{ scope: a.b, args: { n: 5 } }] }, expect: [] }]",
  };
  expect((await check(files)).json).toMatchObject({ ok: true, tests: { cases: 1 } });
});
