import type { Card, Jwk } from "../api/types.js";
import { InputError } from "../base/errors.js";
import { algorithmOf, kidOf, signCompact } from "../keys/signing-key.js";
import { signedForms } from "./signed-forms.js";
import { findAmbiguity } from "./view.js";

/**
 * Replaces a card's signatures with one for each of its forms, so that every A2A SDK can verify it. `x5c` is the signer's
 * certificates in base64 DER, leaf first.
 */
export async function signCard(card: Card, key: Jwk, x5c?: string[]): Promise<Card> {
  const ambiguity = findAmbiguity(card);
  if (ambiguity !== undefined) throw new InputError(`the card cannot be signed: ${ambiguity}`);
  // PyJWT knows the algorithm only by its older name.
  const alg = key.kty === "OKP" ? "EdDSA" : algorithmOf(key);
  const header = { alg, kid: kidOf(key), typ: "JOSE", x5c };
  const signatures = (await signedForms(card)).map(async (form) => {
    const [protectedHeader, , signature] = (await signCompact(header, form, key)).split(".");
    return { protected: protectedHeader, signature };
  });
  return { ...card, signatures: await Promise.all(signatures) };
}
