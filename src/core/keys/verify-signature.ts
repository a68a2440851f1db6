import { compactVerify } from "jose/jws/compact/verify";
import sodium from "sodium-native";
import { fromBase64url } from "../base/encoding.js";
import type { Jws } from "./jws.js";
import type { VerifyingKey } from "./verifying-key.js";

/** The first of `keys` that verifies `jws` with one of `algorithms`. */
export async function findSigner(
  jws: Jws,
  keys: readonly VerifyingKey[],
  algorithms: readonly string[],
): Promise<VerifyingKey | undefined> {
  if (!algorithms.includes(jws.alg)) return undefined;
  for (const key of keys) {
    if (!key.algorithms.includes(jws.alg)) continue;
    if (key.jwk.kty === "OKP" ? verifyEd25519(jws, key) : await verifyWithJose(jws, key)) return key;
  }
  return undefined;
}

/** libsodium takes a third of the time that WebCrypto does, and refuses keys of small order. */
function verifyEd25519({ signingInput, signature }: Jws, key: VerifyingKey): boolean {
  const bytes = fromBase64url(signature);
  const publicKey = Buffer.from(key.jwk.x as string, "base64url");
  if (bytes?.length !== sodium.crypto_sign_BYTES || publicKey.length !== sodium.crypto_sign_PUBLICKEYBYTES)
    return false;
  return sodium.crypto_sign_verify_detached(bytes, Buffer.from(signingInput), publicKey);
}

async function verifyWithJose({ signingInput, signature, alg }: Jws, key: VerifyingKey): Promise<boolean> {
  try {
    await compactVerify(`${signingInput}.${signature}`, key.jwk, { algorithms: [alg] });
    return true;
  } catch {
    return false;
  }
}
