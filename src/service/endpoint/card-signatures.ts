import { X509Certificate } from "node:crypto";
import type { Card } from "../../core/api/types.js";
import { toBase64url } from "../../core/base/encoding.js";
import { InputError, quote, withSubject } from "../../core/base/errors.js";
import { isRecord, isStringArray } from "../../core/base/json.js";
import { MAX_CERTIFICATES } from "../../core/card/protocol.js";
import { signedForms } from "../../core/card/signed-forms.js";
import { viewOf } from "../../core/card/view.js";
import type { CardFact } from "../../core/facts/schemas.js";
import { decodeJws, type DecodedJws } from "../../core/keys/jws.js";
import { findSigner } from "../../core/keys/verify-signature.js";
import { ASYMMETRIC_ALGORITHMS, toPresentedKey, type VerifyingKey } from "../../core/keys/verifying-key.js";
import type { Trust } from "./anchors.js";
import { uriNamesOf } from "./certificates.js";

export interface CardSigner {
  principal: string;
  keys: readonly VerifyingKey[];
}

export interface CheckedSignatures {
  signatures: CardFact["signatures"];
  /** The keys that made them. */
  keys: VerifyingKey[];
  /** Why a signature was not accepted. */
  problem: string | undefined;
  until: number;
}

/** Verifies each detached signature over each form of the card, as served first. */
export async function checkSignatures(
  card: Card,
  signers: readonly CardSigner[],
  trustOf: (chain: X509Certificate[]) => Promise<Trust>,
): Promise<CheckedSignatures> {
  const checked: CheckedSignatures = { signatures: [], keys: [], problem: undefined, until: Infinity };
  const forms = await signedForms(card);

  const verifyUnder = async (
    jws: DecodedJws,
    signer: CardSigner,
  ): Promise<{ form: string; key: VerifyingKey } | undefined> => {
    for (const form of forms) {
      const key = await findSigner(
        { ...jws, signingInput: jws.signingInput + toBase64url(form) },
        signer.keys,
        ASYMMETRIC_ALGORITHMS,
      );
      if (key) return { form, key };
    }
    return undefined;
  };
  const accept = (
    { principal }: CardSigner,
    { form, key }: { form: string; key: VerifyingKey },
    federated: string[] | null,
  ): void => {
    checked.signatures.push({
      signer: principal,
      key: key.thumbprint,
      federated,
      covered: viewOf(JSON.parse(form) as Card),
    });
    checked.keys.push(key);
  };

  const checkOne = async (entry: unknown): Promise<void> => {
    if (!isRecord(entry) || typeof entry.protected !== "string" || typeof entry.signature !== "string")
      throw new InputError("a signature must have protected and signature");
    const jws = decodeJws(`${entry.protected}..${entry.signature}`);
    const { kid, x5c } = jws.header;
    if (!ASYMMETRIC_ALGORITHMS.includes(jws.alg))
      throw new InputError(`its algorithm ${quote(jws.alg)} is not one of ${ASYMMETRIC_ALGORITHMS.join(", ")}`);
    const named = signers.map(({ principal, keys }) => ({
      principal,
      keys: keys.filter((key) => kid === undefined || [undefined, kid].includes(key.kid) || key.thumbprint === kid),
    }));
    const before = checked.signatures.length;
    for (const signer of named) {
      const verified = await verifyUnder(jws, signer);
      if (verified) accept(signer, verified, null);
    }
    if (checked.signatures.length > before) return;
    const altered = "the signature does not verify; the card was changed after signing, or signed with another key";
    if (x5c === undefined)
      throw new InputError(
        named.some(({ keys }) => keys.length > 0)
          ? altered
          : `no entry of card_signers has the key ${quote(kid)}; add its signer there`,
      );

    const { chain, signer } = certifiedSigner(x5c);
    const verified = await verifyUnder(jws, signer);
    if (!verified) throw new InputError(altered);
    const { problem, federated, until } = await trustOf(chain);
    checked.until = Math.min(checked.until, until);
    if (problem !== undefined) throw new InputError(`its x5c is not trusted: ${problem}`);
    accept(signer, verified, federated);
  };

  for (const entry of Array.isArray(card.signatures) ? card.signatures : [undefined]) {
    await checkOne(entry).catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      checked.problem ??= error.message;
    });
  }
  return checked;
}

function certifiedSigner(x5c: unknown): { chain: X509Certificate[]; signer: CardSigner } {
  if (!isStringArray(x5c) || x5c.length === 0 || x5c.length > MAX_CERTIFICATES)
    throw new InputError(`its x5c must hold 1 to ${MAX_CERTIFICATES} certificates`);
  const chain = x5c.map((der) =>
    withSubject("its x5c cannot be read", () => new X509Certificate(Buffer.from(der, "base64"))),
  );
  const leaf = chain[0] as X509Certificate;
  const [principal, another] = uriNamesOf(leaf);
  if (principal === undefined || another !== undefined)
    throw new InputError("its x5c's first certificate must have exactly one URI SAN, the signer's principal");
  return {
    chain,
    signer: {
      principal,
      keys: [
        withSubject("its x5c's key cannot be used", () => toPresentedKey(leaf.publicKey.export({ format: "jwk" }))),
      ],
    },
  };
}
