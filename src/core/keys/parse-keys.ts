import { createPrivateKey, createPublicKey } from "node:crypto";
import type { Jwk } from "../api/types.js";
import { InputError, messageOf, withSubject } from "../base/errors.js";
import { readText } from "../base/files.js";
import { bareJwk, toVerifyingKey, type VerifyingKey } from "./verifying-key.js";

export function pemBlocks(text: string): string[] {
  return text.match(/-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----/g) ?? [];
}

/** The keys of a JWKS, a single JWK or a PEM file. Each is read on its own, so that one bad key spoils no other. */
function entriesOf(text: string): (() => unknown)[] {
  if (!text.trimStart().startsWith("{")) {
    const blocks = pemBlocks(text).filter((block) => !block.includes("PARAMETERS"));
    if (text.includes("ENCRYPTED")) throw new InputError("the key is encrypted; decrypt it with `openssl pkey`");
    if (blocks.length === 0) throw new InputError("it is not a JWK, a JWKS or a PEM key");
    return blocks.map(
      (block) => () =>
        (block.includes("PRIVATE KEY") ? createPrivateKey(block) : createPublicKey(block)).export({ format: "jwk" }),
    );
  }
  let parsed: Record<string, unknown>;
  try {
    parsed = JSON.parse(text) as Record<string, unknown>;
  } catch {
    // The parser's own message quotes the text, which may be a secret.
    throw new InputError("it starts like a JWK or a JWKS, but is not valid JSON");
  }
  if (Array.isArray(parsed.keys)) return parsed.keys.map((jwk: unknown) => () => jwk);
  if (typeof parsed.kty === "string") return [() => parsed];
  throw new InputError("it is not a JWK or a JWKS: it has neither kty nor a list of keys");
}

export interface KeySet {
  keys: VerifyingKey[];
  /** Why each of the other keys cannot be used. */
  skipped: string[];
}

/**
 * RFC 7517 has a reader skip the keys that it cannot use. Refusing the set instead would keep the last one in force,
 * and with it a key that was withdrawn.
 */
export function parseKeySet(text: string): KeySet {
  const set: KeySet = { keys: [], skipped: [] };
  for (const [index, read] of entriesOf(text).entries()) {
    try {
      const key = toVerifyingKey(read());
      if (key.algorithms.length === 0)
        throw new InputError("it is not an Ed25519, P-256, RSA or oct key for signatures");
      set.keys.push(key);
    } catch (error) {
      set.skipped.push(`key ${index}: ${messageOf(error)}`);
    }
  }
  return set;
}

export function readKeySet(path: string): KeySet {
  const text = readText(path);
  return withSubject(path, () => parseKeySet(text));
}

/** For a file that is of no use without a key. */
export function readVerifyingKeys(path: string): VerifyingKey[] {
  const { keys, skipped } = readKeySet(path);
  if (keys.length === 0)
    throw new InputError([`${path} has no key that can verify`, ...skipped.slice(0, 1)].join(": "));
  return keys;
}

/** Reads a file that holds one key, public or private, as a JWK, a JWKS or PEM. */
export function readKey(path: string): Jwk {
  const text = readText(path);
  const keys = withSubject(path, () => entriesOf(text).map((read) => read()));
  if (keys.length !== 1) throw new InputError(`${path} must hold exactly one key`);
  withSubject(path, () => bareJwk(keys[0]));
  return keys[0] as Jwk;
}
