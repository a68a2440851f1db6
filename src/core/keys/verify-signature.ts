import { compactVerify } from "jose/jws/compact/verify";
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

/** The one spelling of 64 bytes. */
const ED25519_SIGNATURE = /^[\w-]{85}[AQgw]$/;
const ED25519_KEY = /^[\w-]{43}$/;

// Each check writes over these. Making them anew would be a hundredth of a new chain.
const signatureBytes = Buffer.alloc(SIGNATURE_BYTES);
const keyBytes = Buffer.alloc(PUBLIC_KEY_BYTES);
const messageBytes = Buffer.alloc(16 << 10);

function verifyEd25519({ signingInput, signature }: Jws, key: VerifyingKey): boolean {
  const x = key.jwk.x as string;
  if (!ED25519_SIGNATURE.test(signature) || !ED25519_KEY.test(x)) return false;
  signatureBytes.write(signature, "base64url");
  keyBytes.write(x, "base64url");
  // UTF-8 takes three bytes for a code unit at most.
  const fits = 3 * signingInput.length <= messageBytes.length;
  const message = fits ? messageBytes.subarray(0, messageBytes.write(signingInput)) : Buffer.from(signingInput);
  return ed25519.verify(signatureBytes, message, keyBytes);
}

async function verifyWithJose({ signingInput, signature, alg }: Jws, key: VerifyingKey): Promise<boolean> {
  try {
    await compactVerify(`${signingInput}.${signature}`, key.jwk, { algorithms: [alg] });
    return true;
  } catch {
    return false;
  }
}
