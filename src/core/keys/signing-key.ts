import { CompactSign } from "jose/jws/compact/sign";
import { exportJWK } from "jose/key/export";
import { generateKeyPair } from "jose/key/generate/keypair";
import type { Jwk } from "../api/types.js";
import { InputError } from "../base/errors.js";
import { bareJwk, thumbprintOf, toVerifyingKey } from "./verifying-key.js";

/** Generates a private JWK. Its `kid` is its thumbprint. */
export async function generateKey(alg: "Ed25519" | "ES256" | "RS256" = "Ed25519"): Promise<Jwk> {
  const jwk = await exportJWK((await generateKeyPair(alg, { extractable: true })).privateKey);
  return { ...jwk, alg, kid: thumbprintOf(jwk) } as Jwk;
}

/** The half of a key that is safe to publish, with its `kid`. */
export function publicKey(key: Jwk): Jwk {
  if (key.kty === "oct") throw new InputError("a symmetric key has no public half");
  return { ...bareJwk(key), kid: kidOf(key) };
}

export function kidOf(key: Jwk): string {
  return typeof key.kid === "string" ? key.kid : thumbprintOf(key);
}

export function algorithmOf(key: Jwk): string {
  const { algorithms } = toVerifyingKey(bareJwk(key));
  const alg = algorithms.find((name) => name === key.alg) ?? algorithms[0];
  if (alg === undefined) throw new InputError("the key must be an Ed25519, P-256 or RSA key");
  return alg;
}

/** jose imports a JWK once for each object that it is given, and freezes that object. */
const copies = new WeakMap<Jwk, Jwk>();

/** Signs exactly `payload`, under `header` in the order given. */
export function signCompact(header: { alg: string }, payload: string, key: Jwk): Promise<string> {
  if (key.d === undefined && key.k === undefined)
    throw new InputError("signing needs a private key, and this is a public one");
  const copy = copies.get(key) ?? { ...key, alg: undefined, key_ops: undefined };
  copies.set(key, copy);
  return new CompactSign(Buffer.from(payload)).setProtectedHeader(header).sign(copy);
}
