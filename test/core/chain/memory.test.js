import { expect, test } from "@jest/globals";
import { ChainMemory } from "../../../dist/core/chain/memory.js";
import { ChainVerifier } from "../../../dist/core/chain/verifier.js";
import { parseKeySet } from "../../../dist/core/keys/parse-keys.js";
import { Chain, newIssuer } from "../../kit/tokens.js";

const issuer = newIssuer();
const keysOf = (...jwks) => parseKeySet(JSON.stringify({ keys: jwks })).keys;
const [own] = issuer.key.jwks.keys;
const parent = new Chain(issuer).grant(["crm.read", "task:delegate"]);

async function verifierThatKeeps(chain, source, memory) {
  const trusted = { iss: issuer.id, profile: "intersect-v1", algorithms: ["Ed25519"], keys: source };
  const verifier = new ChainVerifier(new Map([[issuer.id, trusted]]), memory);
  // The second sighting keeps it.
  for (let sighting = 0; sighting < 2; sighting++)
    expect((await verifier.verify(chain.tokens)).refusal).toBeUndefined();
  return verifier;
}

test.each([
  ["removed", []],
  ["replaced under its name", [{ ...newIssuer().key.jwk, kid: own.kid }]],
  ["set aside for encryption", [{ ...own, use: "enc" }]],
])("once its issuer's key is %s, a kept chain does not verify, and nor does a new hop on it", async (_, jwks) => {
  let keys = keysOf(own);
  const verifier = await verifierThatKeeps(parent, { current: () => keys });
  keys = keysOf(...jwks);
  for (const { tokens } of [parent, parent.grant(["crm.read"])])
    expect((await verifier.verify(tokens)).refusal).toMatchObject({ code: "signature_invalid", hop: 0 });
});

test("a key that is removed while the keys are refreshed does not verify a new hop on a kept chain", async () => {
  const next = newIssuer();
  let keys = keysOf(own);
  const verifier = await verifierThatKeeps(parent, {
    current: () => keys,
    refresh: async () => (keys = keysOf(...next.key.jwks.keys)),
  });
  const child = new Chain(next, parent.hops).grant(["crm.read"], { byIssuer: true });
  expect((await verifier.verify(child.tokens)).refusal).toMatchObject({ code: "signature_invalid", hop: 0 });
});

test("what is derived from a chain is remembered only for a kept one, and only for its own owner", async () => {
  const memory = new ChainMemory();
  const verifier = await verifierThatKeeps(parent, { current: () => keysOf(own) }, memory);
  const { root: kept, last: oneOff } = await verifier.verify(parent.grant(["crm.read"]).tokens);
  const [policy, edited] = [{}, {}];
  let computed = 0;
  const derive = (token, owner) => memory.derive(token, "verdict", owner, () => ++computed);
  const results = [
    derive(kept, policy),
    derive(kept, policy),
    derive(kept, edited),
    derive(oneOff, edited),
    derive(oneOff, edited),
  ];
  expect(results).toEqual([1, 1, 2, 3, 4]);
});
