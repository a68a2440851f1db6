import type { Card, Jwk } from "../api/types.js";
import { InputError } from "../base/errors.js";
import { algorithmOf, kidOf, signCompact } from "../keys/signing-key.js";
import { signedForms } from "./signed-forms.js";
import { findAmbiguity } from "./view.js";

/** As many as the service checks. */
const MAX_SIGNATURES = 4;

interface SignOptions {
  /** The signer's certificates in base64 DER, leaf first. */
  x5c?: string[];
  /** For a 0.3 card, what a reader of 1.0 turns it into before it verifies it. */
  asCurrent?: Card;
}

/** Replaces a card's signatures with one for each of its forms, so that every A2A SDK can verify it. */
export async function signCard(card: Card, key: Jwk, { x5c, asCurrent }: SignOptions = {}): Promise<Card> {
  const ambiguity = findAmbiguity(card);
  if (ambiguity !== undefined) throw new InputError(`the card cannot be signed: ${ambiguity}`);
  // PyJWT knows the algorithm only by its older name.
  const alg = key.kty === "OKP" ? "EdDSA" : algorithmOf(key);
  const header = { alg, kid: kidOf(key), typ: "JOSE", x5c };
  const forms = (await signedForms(card, asCurrent)).slice(0, MAX_SIGNATURES);
  const signatures = forms.map(async (form) => {
    const [protectedHeader, , signature] = (await signCompact(header, form, key)).split(".");
    return { protected: protectedHeader, signature };
  });
  return { ...card, signatures: await Promise.all(signatures) };
}
