// What the YAML cases cannot show: stored totals, what site rules see, limits, and malformed requests.
import { expect, test } from "@jest/globals";
import { serviceForAll } from "../../kit/lifecycle.js";
import { scratch } from "../../kit/machine.js";
import { rule } from "../../kit/rules.js";

const service = serviceForAll({
  policy_dir: scratch({
    "site/a.rego": rule('some action in input.task.actions\n\taction.scope == "mail.send"\n\taction.args.bcc'),
  }),
});
const bounded = (...constraints) => service.chain.grant(["pay.*", "crm.read", "mail.send"], { constraints });

test("each scope's budget has its own total, and the answer says which is which", async () => {
  const chain = bounded(...["pay.send", "pay.refund"].map((scope) => ({ key: "max_amount", max_lifetime: 10, scope })));
  await service.decide(chain.act("pay.send", { args: { amount: 7 } }));
  expect((await service.decide(chain.act("pay.refund", { args: { amount: 4 } }))).budgets).toMatchObject([
    { scope: "pay.send", remaining: 3 },
    { scope: "pay.refund", remaining: 6 },
  ]);
});

test("a site rule sees a call's arguments on each of its actions", async () => {
  const call = (args) =>
    bounded().request("act", [
      { scope: "crm.read", args },
      { scope: "mail.send", same_call: true },
    ]);
  expect(await service.outcome(call({ bcc: "x" }))).toBe("site/frozen");
  expect(await service.outcome(call({ cc: "x" }))).toBe("allow");
});

const part = { scope: "crm.read", same_call: true };
test.each([
  ["is first", [part], /must follow/],
  ["has args", [{ scope: "crm.read" }, { ...part, args: {} }], /have neither/],
  ["omits", [{ scope: "crm.read" }, { ...part, omitted: ["a"] }], /have neither/],
  ["is no boolean", [{ scope: "crm.read" }, { ...part, same_call: "true" }], /same_call/],
  ["repeats too much", [{ scope: "crm.read", args: { a: "x".repeat(900_000) } }, ...Array(20).fill(part)], /16 MiB/],
])("a further part of a call that %s is a 400", async (_, actions, cause) => {
  expect(await service.post(bounded().request("act", actions))).toMatchObject({
    status: 400,
    body: { detail: expect.stringMatching(cause) },
  });
});

test("the calls of a request share 10,000 values", async () => {
  const chain = bounded({ key: "n", max: 1, at: "/n/*/*" });
  const reasonsFor = async (...lengths) => {
    const actions = lengths.map((length) => ({ scope: "crm.read", args: { n: [Array(length).fill(1)] } }));
    return (await service.decide(chain.request("act", actions))).reasons.map(({ message }) => message);
  };
  expect(await reasonsFor(10_000)).toEqual([]);
  expect(await reasonsFor(10_001)).toEqual([expect.stringContaining("more than 10000 values at /n/*/*")]);
  expect(await reasonsFor(5001, 1)).toEqual([expect.stringContaining("more than 5000 values")]);
});

test("so do its pointers, and a list that is too long for a budget is refused and not charged nothing", async () => {
  const chain = bounded({ key: "a", max_lifetime: 1e6, at: "/n/*" }, { key: "b", max: 1, at: "/n/*" });
  const decide = (length) => service.decide(chain.act("crm.read", { args: { n: Array(length).fill(1) } }));
  expect(await decide(5000)).toMatchObject({ allow: true, budgets: [{ remaining: 995_000 }] });
  for (const length of [5001, 10_001]) expect((await decide(length)).allow).toBe(false);
});
