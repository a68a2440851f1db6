import { compactVerify } from "jose/jws/compact/verify";
import { fromBase64url } from "../base/encoding.js";
import { ed25519, PUBLIC_KEY_BYTES, SIGNATURE_BYTES } from "./ed25519.js";
import type { Jws } from "./jws.js";
import type { VerifyingKey } from "./verifying-key.js";

/** The first of `keys` that verifies `jws` with one of `algorithms`. */
export async function findSigner(
  jws: Jws,
  keys: readonly VerifyingKey[],
  algorithms: readonly string[],
): Promise<VerifyingKey | undefined> {
  if (!algorithms.includes(jws.alg)) return undefined;
  // Requests that came together then check their signatures in a row, which keeps that code in the processor's caches.
  await Promise.resolve();
  for (const key of keys) {
    if (!key.algorithms.includes(jws.alg)) continue;
    if (key.jwk.kty === "OKP" ? verifyEd25519(jws, key) : await verifyWithJose(jws, key)) return key;
  }
  return undefined;
}

function verifyEd25519({ signingInput, signature }: Jws, key: VerifyingKey): boolean {
  const bytes = fromBase64url(signature);
  const publicKey = Buffer.from(key.jwk.x as string, "base64url");
  if (bytes?.length !== SIGNATURE_BYTES || publicKey.length !== PUBLIC_KEY_BYTES) return false;
  return ed25519.verify(bytes, Buffer.from(signingInput), publicKey);
}

async function verifyWithJose({ signingInput, signature, alg }: Jws, key: VerifyingKey): Promise<boolean> {
  try {
    await compactVerify(`${signingInput}.${signature}`, key.jwk, { algorithms: [alg] });
    return true;
  } catch {
    return false;
  }
}
