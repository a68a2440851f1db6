import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { jcs as ownJcs } from "../../../dist/core/keys/jcs.js";
import { serviceForAll } from "../../kit/lifecycle.js";
import { TOKENS } from "../../kit/service.js";
import { jcs } from "../../kit/tokens.js";

const RUNS = { seed: 8785, numRuns: 400 };
const service = serviceForAll({ filesystem_roots: [process.env.HOPGATE_TEST_DIR] });
const root = service.chain.grant(["crm.read", "task:delegate"], { constraints: [{ key: "max_rows", max: 10 }] });
const chain = root.grant(["crm.read"], { constraints: [{ key: "max_rows", max: 10 }] });
const anything = fc.oneof(
  fc.jsonValue({ maxDepth: 2, stringUnit: "binary" }),
  fc.constantFrom(undefined, "", [], {}, -1, "__proto__", "a\0b"),
);

function pathsIn(value, path = []) {
  return typeof value === "object" && value !== null
    ? Object.entries(value).flatMap(([name, member]) => [[...path, name], ...pathsIn(member, [...path, name])])
    : [];
}

function replaced(value, [name, ...rest], replacement) {
  const member = rest.length > 0 ? replaced(value[name], rest, replacement) : replacement;
  return Array.isArray(value) ? value.with(Number(name), member) : { ...value, [name]: member };
}

async function expectRefused(body, token) {
  const answer = await service.post(body, token);
  expect([200, 400, 403]).toContain(answer.status);
  expect(answer.body.allow).toBe(false);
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

test("no edit of a token's text is allowed", () =>
  fc.assert(
    fc.asyncProperty(
      fc.nat(1),
      fc.nat(),
      fc.nat(3),
      fc.string({ maxLength: 3, unit: fc.constantFrom(..."AQgw.=-_ é") }),
      async (hop, at, removed, inserted) => {
        const token = chain.tokens[hop];
        const edited = [...token].toSpliced(at % (token.length + 1), removed, inserted).join("");
        fc.pre(edited !== token);
        await expectRefused({ ...chain.act("crm.read", { args: { rows: 1 } }), chain: chain.tokens.with(hop, edited) });
      },
    ),
    RUNS,
  ));

test("whatever a holder signs, it does not get what its parent lacks", () => {
  const claims = {
    ...chain.hops[1].payload,
    authorization_details: [
      { type: "agent_delegation", scopes: ["crm.*"], constraints: [{ key: "max_rows", max: 99 }] },
    ],
    ctx: { a: "b" },
    status: { status_list: { idx: 0, uri: "x" } },
  };
  return fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...pathsIn(claims)),
      anything,
      fc.constantFrom(["crm.export", 1], ["crm.read", 11]),
      async (path, value, [scope, rows]) => {
        const forged = root.grant([], { to: chain.holder, serialize: () => jcs(replaced(claims, path, value)) });
        await expectRefused(forged.act(scope, { args: { rows } }));
      },
    ),
    RUNS,
  );
});

test("whatever a request holds, an unproven client is not allowed and the service does not fail", () => {
  const card = {
    url: "https://a.example",
    capabilities: {
      extensions: [
        { uri: "urn:hopgate:agent:v1", params: { principal: "p", scopes: ["crm.*"], keys: [{ kty: "OKP" }] } },
      ],
    },
    skills: [{ tags: [] }],
    signatures: [{ protected: "eyJhbGciOiJFZERTQSIsIng1YyI6WyJ4Il19", signature: "" }],
  };
  const request = JSON.parse(
    JSON.stringify(
      chain.request(
        "send",
        [
          { scope: "crm.read", args: { rows: 1 } },
          { scope: "fs:read", resource: "/${a}" },
          { scope: "net:egress", resource: "a.example" },
        ],
        {
          id: "t",
          context: { a: "b" },
          narrow: { scopes: ["crm.*"], constraints: [{ key: "k", rank: "a", order: ["a", "b"] }] },
          proof: chain.proof(chain.holder.key),
          target: {
            card,
            url: "https://a.example",
            certificates: ["-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----"],
            attestation: "a.b.c",
          },
        },
      ),
    ),
  );
  return fc.assert(
    fc.asyncProperty(fc.constantFrom(...pathsIn(request)), anything, (path, value) =>
      expectRefused(replaced(request, path, value), TOKENS.gateway),
    ),
    { ...RUNS, numRuns: 1500 },
  );
});

test("bytes that are not a request are a 400", () =>
  fc.assert(
    fc.asyncProperty(fc.uint8Array(), async (bytes) =>
      expect((await service.post(Buffer.from(bytes))).status).toBe(400),
    ),
    { ...RUNS, numRuns: 100 },
  ));
