import type { Jwk } from "../api/types.js";
import { fromBase64url, sha256 } from "../base/encoding.js";
import { InputError, quote } from "../base/errors.js";
import { isRecord } from "../base/json.js";

export const ASYMMETRIC_ALGORITHMS = ["Ed25519", "EdDSA", "ES256", "RS256", "PS256"];

/** The members that RFC 7638 hashes, in its order. They are also the whole of a public key. */
const KEY_MEMBERS = new Map([
  ["OKP", ["crv", "kty", "x"]],
  ["EC", ["crv", "kty", "x", "y"]],
  ["RSA", ["e", "kty", "n"]],
  ["oct", ["k", "kty"]],
]);

const ALGORITHMS = new Map([
  ["OKP Ed25519", ["Ed25519", "EdDSA"]],
  ["EC P-256", ["ES256"]],
  ["RSA", ["RS256", "PS256"]],
  ["oct", ["HS256"]],
]);

export interface VerifyingKey {
  readonly jwk: Jwk;
  readonly thumbprint: string;
  readonly kid: string | undefined;
  /** What it may verify; empty for a curve that hopgate does not know, or a key that is not for signatures. */
  readonly algorithms: readonly string[];
}

/** The key alone, without its private members, `kid` or `alg`. */
export function bareJwk(jwk: unknown): Jwk {
  const members = isRecord(jwk) && typeof jwk.kty === "string" ? KEY_MEMBERS.get(jwk.kty) : undefined;
  if (!isRecord(jwk) || !members) throw new InputError("it is not a JWK whose kty is OKP, EC, RSA or oct");
  const bare: Record<string, string> = {};
  for (const name of members) {
    const value = jwk[name];
    // One spelling for a key, so that it has one thumbprint to revoke.
    const valid =
      typeof value === "string" && value !== "" && (name === "crv" || name === "kty" || fromBase64url(value));
    if (!valid) throw new InputError(`the JWK's ${quote(name)} is missing or is not unpadded base64url`);
    bare[name] = value;
  }
  return bare as Jwk;
}

/** jose's thumbprint is asynchronous, and costs as much as checking a signature. */
export function thumbprintOf(jwk: unknown): string {
  return sha256(JSON.stringify(bareJwk(jwk)));
}

export function toVerifyingKey(source: unknown): VerifyingKey {
  const jwk = bareJwk(source);
  const { kid, alg, use, key_ops: operations, d } = source as Jwk;
  if (d !== undefined) throw new InputError("it is a private key; give its public half");
  const possible = ALGORITHMS.get(typeof jwk.crv === "string" ? `${jwk.kty} ${jwk.crv}` : jwk.kty) ?? [];
  // A SPIFFE bundle marks its keys for JWTs so, and its certificate authorities otherwise.
  const forSignatures =
    ((use ?? "sig") === "sig" || use === "jwt-svid") && (!Array.isArray(operations) || operations.includes("verify"));
  // Ed25519 and EdDSA are two names for one algorithm.
  const named = (name: string): boolean =>
    alg === undefined || name === alg || (jwk.kty === "OKP" && possible.includes(alg as string));
  return {
    jwk,
    thumbprint: sha256(JSON.stringify(jwk)),
    kid: typeof kid === "string" ? kid : undefined,
    algorithms: forSignatures ? possible.filter(named) : [],
  };
}

/** A key that came with a message rather than from the configuration, so it is never a shared secret. */
export function toPresentedKey(source: unknown): VerifyingKey {
  const key = toVerifyingKey(source);
  if (key.jwk.kty === "oct") throw new InputError("it is a symmetric key");
  return key;
}

/** A key without a `kid`, such as one from a PEM file, goes by its thumbprint. */
export function keysNamed(keys: readonly VerifyingKey[], kid: string): VerifyingKey[] {
  return keys.filter((key) => key.kid === kid || key.thumbprint === kid);
}
