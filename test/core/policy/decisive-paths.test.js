// A request that is judged on its decisive paths alone must get the verdict that all of its paths would.
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { parseWithoutVerifying } from "../../../dist/core/chain/chain.js";
import { builtInBundle } from "../../../dist/core/policy/bundle.js";
import { Policy } from "../../../dist/core/policy/policy.js";
import { DEFAULT_CONFIG, settingsForCases } from "../../../dist/service/rules/cases.js";
import { Chain, newIssuer } from "../../kit/tokens.js";

const issuer = newIssuer();
const settings = settingsForCases({ cases: [{ client: "c", issuer: issuer.id }] }, DEFAULT_CONFIG);
const policy = new Policy(builtInBundle(), settings);

const PATHS = ["/a", "/a/b", "/a/b/c", "/a/d", "/ab", "/e", "/e/f", '/e/"😀', "/g"];
const fileScope = fc.constantFrom(...PATHS).map((path) => `fs:read:${path}`);
const selector = fc.oneof(fileScope, fc.constantFrom("fs:read", "fs:read:*", "fs:write:/a", "crm.*"));
const bound = fc.oneof(
  fc.record({ key: fc.constant("max_n"), max: fc.constantFrom(1, 9), scope: selector }),
  fc.record({ key: fc.constant("max_n"), min: fc.constant(-9), scope: selector }),
);
const budget = fc.oneof(
  fc.record({ key: fc.constant("max_n"), max_subtree: fc.constantFrom(1, 9), scope: selector }),
  fc.record({ key: selector.map((scope) => `max_calls[${scope}]`), max_subtree: fc.constantFrom(0, 9) }),
);
const slotOf = (constraint) => JSON.stringify([constraint.key, Object.keys(constraint).sort(), constraint.scope]);
const constraints = fc.uniqueArray(fc.oneof(bound, budget), { selector: slotOf, maxLength: 3 });
const scopes = fc.oneof(
  fc.constant(["fs:read:*"]),
  fc.uniqueArray(fileScope, { minLength: 3 }).map((some) => ["fs:read:/links", ...some]),
);
const example = fc.record({
  root: fc.record({ scopes, constraints }),
  added: constraints,
  narrow: fc.option(fc.record({ scopes, constraints: fc.array(bound, { maxLength: 1 }) }), { nil: undefined, freq: 2 }),
  reaches: fc.shuffledSubarray([...PATHS, "/e/\u0001\n"], { minLength: 1 }),
  n: fc.constantFrom(-1, 0, 5),
});

test("leaving out the other paths changes no verdict, reason or charge", () => {
  const seen = { allowed: 0, denied: 0, shortened: 0, charged: 0 };
  fc.assert(
    fc.property(example, ({ root, added, narrow, reaches, n }) => {
      const inherited = root.constraints.filter((above) => !added.some((own) => slotOf(own) === slotOf(above)));
      const { tokens } = new Chain(issuer)
        .grant([...root.scopes, "task:delegate"], { constraints: root.constraints })
        .grant(root.scopes, { constraints: [...inherited, ...added] });
      const chain = parseWithoutVerifying(tokens);
      const task = { actions: [{ scope: "fs:read", resource: "/links", args: { n } }] };
      const question = { client: "c", phase: "act", audience: chain.last.holder, task, narrow };
      const judge = (paths) => {
        const resolutions = [{ form: "file", named: "/links", reaches: paths, problem: null }];
        const charges = policy.charges(chain, question, resolutions);
        const spent = Object.fromEntries(charges.map(({ account }) => [account, "0"]));
        const facts = { now: chain.last.iat, resolutions, opens: [["/links"]], spent };
        return { charges, verdict: policy.judge(chain, question, facts) };
      };
      const decisive = policy.decisivePaths(chain, question, "fs:read", reaches);
      const whole = judge(reaches);
      expect(judge(decisive)).toEqual(whole);
      seen[whole.verdict.allow ? "allowed" : "denied"]++;
      if (decisive.length < reaches.length) seen.shortened++;
      if (whole.charges.some(({ amount }) => amount !== "0")) seen.charged++;
    }),
    { seed: 20270104, numRuns: 600 },
  );
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(50);
});
