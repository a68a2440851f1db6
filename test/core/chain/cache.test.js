import { expect, test } from "@jest/globals";
import { ChainVerifier } from "../../../dist/core/chain/verifier.js";
import { parseKeySet } from "../../../dist/core/keys/parse-keys.js";
import { Chain, newIssuer } from "../../kit/tokens.js";

test("a key that is removed just after the cache has looked does not verify a new hop on a known chain", async () => {
  const issuer = newIssuer();
  const [keys, none] = [parseKeySet(JSON.stringify(issuer.key.jwks)).keys, []];
  let looksLeft = Infinity;
  const source = { current: () => (looksLeft-- > 0 ? keys : none) };
  const verifier = new ChainVerifier(
    new Map([[issuer.id, { iss: issuer.id, profile: "intersect-v1", algorithms: ["Ed25519"], keys: source }]]),
  );
  const parent = new Chain(issuer).grant(["crm.read", "task:delegate"]);
  // The second sighting caches it.
  for (let sighting = 0; sighting < 2; sighting++)
    expect((await verifier.verify(parent.tokens)).refusal).toBeUndefined();
  looksLeft = 1;
  expect((await verifier.verify(parent.grant(["crm.read"]).tokens)).refusal).toMatchObject({
    code: "signature_invalid",
    hop: 0,
  });
});
