import { sign } from "node:crypto";
import { expect, test } from "@jest/globals";
import { findSigner } from "../../../dist/core/keys/verify-signature.js";
import { toVerifyingKey } from "../../../dist/core/keys/verifying-key.js";
import { newKey } from "../../kit/tokens.js";

const { jwk, privateKey } = newKey();

function signed(signingInput) {
  return {
    alg: "EdDSA",
    signingInput,
    signature: sign(null, Buffer.from(signingInput), privateKey).toString("base64url"),
  };
}

const verifies = async (jws, key = jwk) => (await findSigner(jws, [toVerifyingKey(key)], ["EdDSA"])) !== undefined;

test.each([1, 5460, 5461, 16_384, 100_000])("every character of %d and one more is signed", async (length) => {
  for (const character of ["a", "€"]) {
    const start = character.repeat(length);
    const jws = signed(`${start}a`);
    expect(await verifies(jws)).toBe(true);
    for (const other of [start, `${start}b`, `${start}aa`])
      expect(await verifies({ ...jws, signingInput: other })).toBe(false);
    expect(await verifies({ ...signed(start), signingInput: `${start}a` })).toBe(false);
  }
});

test("nothing that the last check left completes a signature or a key", async () => {
  const jws = signed("a.b");
  const { signature } = jws;
  const withStrayBits = signature.slice(0, -1) + String.fromCharCode(signature.charCodeAt(85) + 1);
  for (const other of [
    "",
    signature.slice(0, 84),
    `${signature}AA`,
    `${signature}==`,
    `${signature}\n`,
    withStrayBits,
  ]) {
    expect(await verifies(jws)).toBe(true);
    expect(await verifies({ ...jws, signature: other })).toBe(false);
  }
  const bytes = Buffer.from(jwk.x, "base64url");
  for (const other of [bytes.subarray(0, 30), Buffer.concat([bytes, Buffer.of(0)])]) {
    expect(await verifies(jws)).toBe(true);
    expect(await verifies(jws, { ...jwk, x: other.toString("base64url") })).toBe(false);
  }
});
