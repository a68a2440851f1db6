import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { jcs as ownJcs } from "../../../dist/core/keys/jcs.js";
import { serviceForAll, startService } from "../../kit/lifecycle.js";
import { mutationsOf } from "../../kit/mutations.js";
import { TOKENS } from "../../kit/service.js";
import { jcs } from "../../kit/tokens.js";

const RUNS = { seed: 8785, numRuns: 400 };
const config = { filesystem_roots: [process.env.HOPGATE_TEST_DIR] };
const service = serviceForAll(config);
const root = service.chain.grant(["crm.read", "task:delegate"], { constraints: [{ key: "max_rows", max: 10 }] });
const chain = root.grant(["crm.read"], { constraints: [{ key: "max_rows", max: 10 }] });

async function expectRefused(asked, body, token) {
  const answer = await asked.post(body, token);
  expect([200, 400, 403]).toContain(answer.status);
  if (answer.body.allow !== false) throw new Error("It was allowed");
  expect(answer.body.reasons?.map(({ code }) => code) ?? []).not.toContain("policy_error");
}

test("canonical JSON agrees with the RFC's own implementation", () => {
  const name = fc.oneof(
    fc.string({ unit: "binary", maxLength: 3 }),
    fc.nat(20).map(String),
    fc.constantFrom("toJSON", "__proto__"),
  );
  const value = fc.dictionary(
    name,
    fc.oneof(
      fc.jsonValue({ stringUnit: "binary" }),
      fc.dictionary(name, fc.double({ noNaN: true, noDefaultInfinity: true })),
    ),
  );
  fc.assert(
    fc.property(value, (object) => {
      expect(ownJcs(object)).toBe(jcs(object));
      expect(ownJcs(JSON.parse(jcs(object)))).toBe(jcs(object));
    }),
    RUNS,
  );
});

const permitted = (held) => held.act("crm.read", { args: { rows: 1 } });
const alphabet = fc.constantFrom(..."AQgw.=-_ é");
const splice = fc.oneof(
  fc.record({ removed: fc.constant(1), inserted: alphabet }),
  fc.record({ removed: fc.nat(3), inserted: fc.string({ maxLength: 3, unit: alphabet }) }),
);

const noEditIsAllowed = (asked) =>
  fc.asyncProperty(fc.nat(1), fc.nat(), splice, async (hop, at, { removed, inserted }) => {
    const token = chain.tokens[hop];
    const edited = [...token].toSpliced(at % (token.length + 1), removed, inserted).join("");
    fc.pre(edited !== token);
    await expectRefused(asked, { ...permitted(chain), chain: chain.tokens.with(hop, edited) });
  });

// Wider in two ways, so that it is still wider when one member is replaced.
const wider = root.grant(["crm.*"], { to: chain.holder, constraints: [{ key: "max_rows", max: 99 }] }).hops[1].payload;
const signed = (claims) => root.grant([], { to: chain.holder, serialize: () => jcs(claims) });
const widerChains = fc
  .oneof(mutationsOf(wider), mutationsOf({ ...wider, ctx: { a: "b" }, status: { status_list: { idx: 0, uri: "x" } } }))
  .map(signed);

const noWiderGrantIsAllowed = (asked) =>
  fc.asyncProperty(widerChains, (forged) => expectRefused(asked, permitted(forged)));

const noHolderGetsMore = (asked) =>
  fc.asyncProperty(widerChains, fc.constantFrom(["crm.export", 1], ["crm.read", 11]), (forged, [scope, rows]) =>
    expectRefused(asked, forged.act(scope, { args: { rows } })),
  );

const unproven = JSON.parse(
  JSON.stringify(
    chain.request("send", [{ scope: "crm.read", args: { rows: 1 } }], {
      id: "t",
      context: { a: "b" },
      narrow: { scopes: ["crm.*"], constraints: [{ key: "max_rows", max: 5 }] },
    }),
  ),
);
// It is refused for many reasons, and is here to take bad values to every part of the service.
const everyMember = {
  ...unproven,
  task: {
    ...unproven.task,
    actions: [
      ...unproven.task.actions,
      { scope: "fs:read", resource: "/${a}" },
      { scope: "net:egress", resource: "a.example" },
    ],
  },
  narrow: { constraints: [{ key: "k", rank: "a", order: ["a", "b"] }] },
  proof: chain.proof(chain.holder.key),
  target: {
    card: {
      url: "https://a.example",
      capabilities: {
        extensions: [
          { uri: "urn:hopgate:agent:v1", params: { principal: "p", scopes: ["crm.*"], keys: [{ kty: "OKP" }] } },
        ],
      },
      skills: [{ tags: [] }],
      signatures: [{ protected: "eyJhbGciOiJFZERTQSIsIng1YyI6WyJ4Il19", signature: "" }],
    },
    url: "https://a.example",
    certificates: ["-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----"],
    attestation: "a.b.c",
  },
};

const noUnprovenClientIsAllowed = (asked) =>
  fc.asyncProperty(fc.oneof(mutationsOf(unproven), mutationsOf(everyMember)), (request) =>
    expectRefused(asked, request, TOKENS.gateway),
  );

const withGatesOff = (gates) =>
  startService(config, service.issuer, {
    env: { NODE_OPTIONS: `--import=${new URL("../../kit/gates-off.js", import.meta.url)}`, GATES_OFF: gates },
  });

test("before any mutation, each request is refused for the one reason that its property is about", async () => {
  expect(await service.outcome(permitted(chain))).toBe("allow");
  expect(await service.outcome(permitted(signed(wider)))).toBe("attenuation/not_narrower");
  expect(await service.outcome(unproven, TOKENS.gateway)).toBe("holder/holder_binding_failed");
});

describe.each([
  ["no edit of a token's text is allowed", noEditIsAllowed, "verification", 400],
  ["whatever else a holder signs, a wider grant is refused", noWiderGrantIsAllowed, "attenuation", 400],
  ["whatever a holder signs, it does not get what its parent lacks", noHolderGetsMore, "attenuation,scope", 400],
  ["whatever a request holds, an unproven client is not allowed", noUnprovenClientIsAllowed, "holder", 1500],
])("%s", (_, property, gates, numRuns) => {
  test("holds", () => fc.assert(property(service), { ...RUNS, numRuns }));

  test(`fails without ${gates}`, async () => {
    const { errorInstance } = await fc.check(property(await withGatesOff(gates)), { ...RUNS, endOnFailure: true });
    expect(errorInstance?.message).toBe("It was allowed");
  });
});

test("the intersection alone keeps a holder from what its parent lacks", async () =>
  fc.assert(noHolderGetsMore(await withGatesOff("attenuation")), RUNS));

test("bytes that are not a request are a 400", () =>
  fc.assert(
    fc.asyncProperty(fc.uint8Array(), async (bytes) =>
      expect((await service.post(Buffer.from(bytes))).status).toBe(400),
    ),
    { ...RUNS, numRuns: 100 },
  ));
