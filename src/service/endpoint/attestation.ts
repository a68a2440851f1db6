import { InputError, quote } from "../../core/base/errors.js";
import { ATTESTATION_TYPE, MAX_ATTESTATION_S } from "../../core/card/protocol.js";
import type { TargetFact } from "../../core/facts/schemas.js";
import { decodeTypedJwt } from "../../core/keys/jws.js";
import { findSigner } from "../../core/keys/verify-signature.js";
import { ASYMMETRIC_ALGORITHMS, type VerifyingKey } from "../../core/keys/verifying-key.js";

export interface Connection {
  url: string | null;
  /** The SHA-256 of the leaf certificate. */
  leafDigest: string | undefined;
}

export interface CheckedAttestation {
  fact: NonNullable<TargetFact["attestation"]>;
  until: number;
}

/** Checks an `Agent-Identity` header against the keys that signed the card, and the connection that it speaks of. */
export async function checkAttestation(
  text: string,
  cardKeys: readonly VerifyingKey[],
  connection: Connection,
  now: number,
  toleranceS: number,
): Promise<CheckedAttestation> {
  try {
    const jwt = decodeTypedJwt(text, ATTESTATION_TYPE);
    const { sub, url, iat, exp, "x5t#S256": certificate } = jwt.claims;
    const key = await findSigner(jwt, cardKeys, ASYMMETRIC_ALGORITHMS);
    if (!key) throw new InputError("it is not signed with the key that signed the card");
    if (typeof sub !== "string" || typeof iat !== "number" || typeof exp !== "number")
      throw new InputError("it must have sub, iat and exp");
    if (typeof url !== "string" || URL.parse(url)?.href !== connection.url)
      throw new InputError(`it is for the URL ${quote(url)}`);
    if (certificate === undefined || certificate !== connection.leafDigest)
      throw new InputError("it is for another certificate than the connection's");
    if (exp - iat > MAX_ATTESTATION_S) throw new InputError(`it may last ${MAX_ATTESTATION_S} seconds at most`);
    if (now >= exp || iat > now + toleranceS) throw new InputError("it has expired or is dated ahead; fetch a new one");
    return { fact: { principal: sub, key: key.thumbprint }, until: exp };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { fact: { problem: `its Agent-Identity is refused: ${error.message}` }, until: now + 1 };
  }
}
