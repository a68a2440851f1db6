import type { Proof } from "../api/types.js";
import { InputError, quote, withSubject } from "../base/errors.js";
import { DPOP_TYPE, DPOP_WINDOW_S, isSameUrl, withoutQuery } from "./dpop.js";
import { decodeTypedJwt } from "./jws.js";
import { findSigner } from "./verify-signature.js";
import { toPresentedKey } from "./verifying-key.js";

export interface VerifiedDpop {
  /** The thumbprint of the key that signed it. */
  key: string;
  jti: string;
  claims: Record<string, unknown>;
  expiresAt: number;
}

/** RFC 9449, section 4.3, apart from `ath` and replay, which are the caller's. Throws an InputError with the cause. */
export async function verifyDpop(
  { jwt: text, method, url }: Proof,
  algorithms: readonly string[],
  now: number,
): Promise<VerifiedDpop> {
  const jwt = decodeTypedJwt(text, DPOP_TYPE);
  const { htm, htu, iat, jti } = jwt.claims;
  const key = withSubject("its jwk", () => toPresentedKey(jwt.header.jwk));
  if (htm !== method) throw new InputError(`its htm is ${quote(htm)}, not ${quote(method)}`);
  if (!isSameUrl(htu, url)) throw new InputError(`its htu is ${quote(htu)}, not ${quote(withoutQuery(url))}`);
  if (typeof iat !== "number" || Math.abs(now - iat) > DPOP_WINDOW_S)
    throw new InputError(`its iat is not within ${DPOP_WINDOW_S} seconds of now`);
  if (typeof jti !== "string" || jti === "") throw new InputError("it has no jti");
  if (!(await findSigner(jwt, [key], algorithms)))
    throw new InputError(`its signature does not verify with ${algorithms.join(", ")}`);
  return { key: key.thumbprint, jti, claims: jwt.claims, expiresAt: iat + DPOP_WINDOW_S };
}
