// The algebra's laws on seeded random grants, against a plain reading of the rules that shares nothing with the Rego.
import { BlockList, isIP } from "node:net";
import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { builtInBundle } from "../../../dist/core/policy/bundle.js";
import { Policy } from "../../../dist/core/policy/policy.js";
import { DEFAULT_CONFIG, judgeCase, settingsForCases } from "../../../dist/service/rules/cases.js";
import { buildWasm } from "../../../dist/service/rules/opa.js";
import { builtInFiles, isRule, select } from "../../../dist/service/rules/source.js";

const RUNS = { seed: 20270102, numRuns: 400, endOnFailure: true };
const base = { phase: "send", at: "1800000000", client: "c", issuer: "i", principal: "p", task: { actions: [] } };
const zones = { internal: ["*.corp.example", "10.0.0.0/9", "fd00::/8"] };
const settings = settingsForCases({ config: { zones }, cases: [base] }, DEFAULT_CONFIG);

function judgeWith(bundle) {
  const policy = new Policy(bundle, settings);
  return (example) => judgeCase(policy, { ...base, ...example });
}

async function brokenBundle(path, sound, broken) {
  const files = select(await builtInFiles(), isRule);
  expect(files.get(path)).toContain(sound);
  files.set(path, files.get(path).replace(sound, broken));
  return { ...builtInBundle(), wasm: await buildWasm(files) };
}

const HOSTS = [
  "corp.example",
  "db.corp.example",
  "a.db.corp.example",
  "xcorp.example",
  "10.127.0.1",
  "10.128.0.1",
  "[fd00::1]",
  "[fe80::1]",
];
const PATHS = ["/", "/a", "/a/b", "/a/bc", "/ab", "/a/b/c", "/é ü"];
const PLAIN = ["crm.read", "crm.x.read", "crmx.read", "crm.Read", "__proto__"];
const ORDER = ["none", "internal", "any"];
const scope = fc.constantFrom(
  ...PLAIN,
  "crm.*",
  "crm.x.*",
  "fs:read:*",
  "fs:write:/a",
  ...PATHS.map((path) => `fs:read:${path}`),
  ...[...HOSTS, "*", "*.example", "*.corp.example", "*.db.corp.example", "internal"].map(
    (host) => `net:egress:${host}`,
  ),
);
const member = fc.constantFrom("a", "b", "1", 1, 2.5, true, false);
const DOMAINS = ["a.example", "b.example"];
const ADDRESSES = ["x@a.example", "x@A.example", "x@b.example", "x@c.example", "x@c.example,x@a.example"];
const anyBound = fc.oneof(
  fc.record({ key: fc.constant("p"), max: fc.constantFrom(1, 10), at: fc.constantFrom("/l/*/p", "/l/0/p") }),
  fc.record({ key: fc.constant("to"), email_domain: fc.subarray(DOMAINS), at: fc.constant("/to/*") }),
  fc.record({ key: fc.constant("max_n"), max: fc.constantFrom(0, 1, 2.5, 10) }),
  fc.record({ key: fc.constant("max_n"), min: fc.constantFrom(0, 1, 2.5) }),
  fc.record({ key: fc.constant("v"), one_of: fc.uniqueArray(member) }),
  fc.record({ key: fc.constant("v"), not_one_of: fc.uniqueArray(member, { maxLength: 2 }) }),
  fc.record({ key: fc.constant("s"), prefix: fc.constantFrom("", "a", "ab", "b") }),
  fc.record({
    key: fc.constant("r"),
    rank: fc.constantFrom(...ORDER),
    order: fc.constantFrom(ORDER, ORDER.toReversed()),
  }),
);
const constraint = fc
  .tuple(
    anyBound,
    fc.constantFrom(
      {},
      {},
      ...["crm.*", "crm.read", "fs:read:/a", "net:egress:internal"].map((one) => ({ scope: one })),
    ),
  )
  .map(([drawn, target]) => ({ ...drawn, ...target }));
const grant = fc.record({
  scopes: fc.uniqueArray(scope, { maxLength: 9, size: "max" }),
  constraints: fc.uniqueArray(constraint, { selector: (bound) => Object.keys(bound).join(), maxLength: 2 }),
});
const action = fc
  .tuple(
    fc.oneof(
      fc.record({ scope: fc.constantFrom(...PLAIN) }),
      fc.record({ scope: fc.constant("fs:read"), resource: fc.constantFrom(...PATHS) }),
      fc.record({ scope: fc.constant("net:egress"), resource: fc.constantFrom(...HOSTS) }),
    ),
    fc.record({
      n: fc.constantFrom(0, 1, 2.5, 11, null, "1"),
      v: fc.oneof(member, fc.constant(null)),
      s: fc.constantFrom("abc", "b", 1),
      r: fc.constantFrom(...ORDER, "x"),
      l: fc.array(fc.constantFrom({ p: 1 }, { p: 1 }, { p: 5 }, { p: 11 }, {}), { maxLength: 2 }),
      to: fc.oneof(fc.constantFrom(...ADDRESSES), fc.subarray(ADDRESSES, { maxLength: 2 })),
    }),
  )
  .map(([what, args]) => ({ ...what, args }));

const blocks = new BlockList();
blocks.addSubnet("10.0.0.0", 9);
blocks.addSubnet("fd00::", 8, "ipv6");

function covers(held, { scope: wanted, resource }) {
  if (resource === undefined)
    return (
      held === wanted ||
      (held.endsWith(".*") && !held.includes(":") && /^[a-z.]+$/.test(wanted) && wanted.startsWith(held.slice(0, -1)))
    );
  if (!held.startsWith(`${wanted}:`)) return false;
  const granted = held.slice(wanted.length + 1);
  if (granted === "*" || granted === resource) return true;
  if (wanted === "fs:read") return granted === "/" || resource.startsWith(`${granted}/`);
  const address = resource.replace(/[[\]]/g, "");
  if (granted === "internal")
    return isIP(address) ? blocks.check(address, `ipv${isIP(address)}`) : resource.endsWith(".corp.example");
  return granted.startsWith("*.") && resource.endsWith(granted.slice(1));
}

function valuesOf({ key, at }, args) {
  if (at === "/l/*/p") return args.l.map(({ p }) => p);
  if (at === "/l/0/p") return [args.l[0]?.p];
  return at ? [args.to].flat() : [args[key.replace("max_", "")]];
}

/** The root directory overlaps a scope on a path beneath it. */
const binds = ({ scope: bound }, asked) =>
  !bound || covers(bound, asked) || (bound.startsWith("fs:") && asked.resource === "/");

function admits(bound, value) {
  if ("email_domain" in bound) return bound.email_domain.some((domain) => value.toLowerCase() === `x@${domain}`);
  if ("max" in bound) return typeof value === "number" && value <= bound.max;
  if ("min" in bound) return typeof value === "number" && value >= bound.min;
  if ("one_of" in bound) return bound.one_of.includes(value);
  if ("not_one_of" in bound) {
    const list = bound.not_one_of;
    const typed = list.length === 0 || list.some((barred) => typeof barred === typeof value);
    return value !== null && typed && !list.map(String).includes(String(value));
  }
  if ("prefix" in bound) return typeof value === "string" && value.startsWith(bound.prefix);
  return bound.order.slice(0, bound.order.indexOf(bound.rank) + 1).includes(value);
}

const permits = ({ scopes, constraints }, asked) =>
  scopes.some((held) => covers(held, asked)) &&
  constraints.every((one) => !binds(one, asked) || valuesOf(one, asked.args).every((value) => admits(one, value)));
const sorted = (bound) =>
  JSON.stringify(
    Object.entries(bound).map(([name, value]) => [
      name,
      /one_of|domain/.test(name) ? value.map((item) => JSON.stringify(item)).sort() : value,
    ]),
  );

async function meet(judge, ...grants) {
  const { scopes, constraints } = (await judge({ grants })).effective;
  return { scopes, constraints: constraints.map(sorted).sort() };
}

const commutes = (judge) =>
  fc.assert(
    fc.asyncProperty(grant, grant, async (a, b) => {
      expect(await meet(judge, a, b)).toEqual(await meet(judge, b, a));
      expect(await meet(judge, a, a)).toEqual(await meet(judge, a));
    }),
    RUNS,
  );

// No scope stands for the part that a zone shares with a pattern that covers only some of it, so the meet leaves that out.
const nested = grant.map((drawn) => ({
  ...drawn,
  scopes: drawn.scopes.filter((held) => held !== "net:egress:*.example"),
}));

const associates = (judge) =>
  // A chain folds from the left, so (b ∧ c) ∧ a is a ∧ (b ∧ c), given that it commutes.
  fc.assert(
    fc.asyncProperty(nested, nested, nested, async (a, b, c) =>
      expect(await meet(judge, a, b, c)).toEqual(await meet(judge, b, c, a)),
    ),
    RUNS,
  );

const neverWider = (judge) =>
  fc.assert(
    fc.asyncProperty(grant, grant, fc.array(action, { minLength: 20, maxLength: 20 }), async (a, b, actions) => {
      const { effective } = await judge({ grants: [a, b] });
      expect(actions.filter((asked) => permits(effective, asked) && !(permits(a, asked) && permits(b, asked)))).toEqual(
        [],
      );
    }),
    RUNS,
  );

async function allowsWhatBothPermit(judge) {
  let allowed = 0;
  await fc.assert(
    fc.asyncProperty(grant, grant, action, async (held, narrow, asked) => {
      const { allow } = await judge({ phase: "act", grants: [held], narrow, task: { actions: [asked] } });
      expect(allow).toBe(permits(held, asked) && permits(narrow, asked));
      allowed += allow;
    }),
    { ...RUNS, numRuns: 3000 },
  );
  expect(allowed).toBeGreaterThan(30);
}

async function obeysEveryGrant(judge) {
  let passed = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(grant, { minLength: 2, maxLength: 3 }), action, async (grants, asked) => {
      // The scope gate alone, so that this holds even where attenuation would refuse the chain anyway.
      const { gates } = await judge({ phase: "act", grants, task: { actions: [asked] } });
      if (gates.scope === "pass") expect(grants.filter((held) => !permits(held, asked))).toEqual([]);
      passed += gates.scope === "pass";
    }),
    { ...RUNS, numRuns: 3000 },
  );
  expect(passed).toBeGreaterThan(10);
}

function manyScopesCover(judge) {
  const path = fc
    .array(fc.constantFrom("a", "b", "c", "d", "é", "😀"), { minLength: 3, maxLength: 4 })
    .map((segments) => `/${segments.join("/")}`);
  return fc.assert(
    fc.asyncProperty(
      fc.uniqueArray(path, { minLength: 40, maxLength: 80 }),
      fc.array(path, { minLength: 40, maxLength: 40 }),
      async (held, wanted) => {
        const scopes = held.map((granted) => `fs:read:${granted}`);
        const actions = wanted.map((resource) => ({ scope: "fs:read", resource }));
        const { reasons } = await judge({ phase: "act", grants: [{ scopes }], task: { actions } });
        expect(reasons.map((reason) => reason.action)).toEqual(
          [...actions.keys()].filter((index) => !scopes.some((one) => covers(one, actions[index]))),
        );
      },
    ),
    { ...RUNS, numRuns: 50 },
  );
}

const AUTHORITY = "intersection/authority.rego";
const HOP_MEET = "scopes.meet(above.scopes, token.scopes)";

describe.each([
  ["the meet is commutative and idempotent", commutes, [AUTHORITY, HOP_MEET, "token.scopes"]],
  ["the meet is associative", associates, [AUTHORITY, HOP_MEET, "above.scopes"]],
  [
    "the meet is never wider than either side",
    neverWider,
    [AUTHORITY, HOP_MEET, "object.union(above.scopes, token.scopes)"],
  ],
  [
    "a grant and a narrow allow exactly what both permit",
    allowsWhatBothPermit,
    [AUTHORITY, "constraints.meet(grant.constraints, narrow.constraints)", "grant.constraints"],
  ],
  [
    "no chain passes an action that one of its grants forbids",
    obeysEveryGrant,
    [AUTHORITY, "constraints.meet(above.constraints, token.constraints)", "token.constraints"],
  ],
  [
    "a bound holds for every action that overlaps its scope",
    allowsWhatBothPermit,
    ["scope/calls.rego", "overlaps(scopes.index(constraint.target.scope), position)", "position == 1"],
  ],
  [
    "a bound with another scope or pointer never stands in for it",
    neverWider,
    ["lib/constraints.rego", 'object.get(a, "target", null) == object.get(b, "target", null)', "a.key == b.key"],
  ],
  [
    "many scopes cover what each of them does",
    manyScopesCover,
    ["lib/prefixes.rego", "indexed.set[substring(text, 0, length)]", "length <= count(text)"],
  ],
])("%s", (_, law, [path, sound, broken]) => {
  test("holds", () => law(judgeWith(builtInBundle())));

  test(`fails with ${broken}`, async () => {
    const judge = judgeWith(await brokenBundle(path, sound, broken));
    await expect(law(judge)).rejects.toThrow("Property failed");
  });
});
