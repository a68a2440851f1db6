import { createPrivateKey, createPublicKey } from "node:crypto";
import type { Jwk } from "../api/types.js";
import { InputError, naming } from "../common/errors.js";
import { readText } from "../common/files.js";
import { isRecord } from "../common/json.js";
import { bareJwk, toVerifyingKey, type VerifyingKey } from "./verifying-key.js";

export function pemBlocks(text: string): string[] {
  return text.match(/-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----/g) ?? [];
}

/** The keys of a JWKS, a single JWK or a PEM file, private ones with their private members. */
export function parseJwks(text: string): unknown[] {
  if (!text.trimStart().startsWith("{")) {
    const blocks = pemBlocks(text).filter((block) => !block.includes("PARAMETERS"));
    if (blocks.length === 0) throw new InputError("it is not a JWK, a JWKS or a PEM key");
    if (text.includes("ENCRYPTED")) throw new InputError("the key is encrypted; decrypt it with `openssl pkey`");
    return blocks.map((block) =>
      (block.includes("PRIVATE KEY") ? createPrivateKey(block) : createPublicKey(block)).export({ format: "jwk" }),
    );
  }
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be a secret.
    throw new InputError("it starts like a JWK or a JWKS, but is not valid JSON");
  }
  return isRecord(parsed) && Array.isArray(parsed.keys) ? parsed.keys : [parsed];
}

/** RFC 7517 has a reader skip the key types that it does not know, so only a set with no usable key is an error. */
export function usableKeys(jwks: readonly unknown[]): VerifyingKey[] {
  const known = jwks.filter(
    (jwk) => !isRecord(jwk) || typeof jwk.kty !== "string" || ["OKP", "EC", "RSA", "oct"].includes(jwk.kty),
  );
  const keys = known
    .map((jwk) => naming(`key ${jwks.indexOf(jwk)}`, () => toVerifyingKey(jwk)))
    .filter((key) => key.algorithms.length > 0);
  if (keys.length === 0 && jwks.length > 0)
    throw new InputError("it has no Ed25519, P-256, RSA or oct key for signatures");
  return keys;
}

export function readKeySet(path: string): VerifyingKey[] {
  const text = readText(path);
  return naming(path, () => usableKeys(parseJwks(text)));
}

/** Reads a file that holds one key, public or private, as a JWK, a JWKS or PEM. */
export function readKey(path: string): Jwk {
  const text = readText(path);
  const keys = naming(path, () => parseJwks(text));
  if (keys.length !== 1) throw new InputError(`${path} must hold exactly one key`);
  naming(path, () => bareJwk(keys[0]));
  return keys[0] as Jwk;
}
