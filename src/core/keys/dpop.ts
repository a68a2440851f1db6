import { randomUUID } from "node:crypto";
import type { Jwk, Proof } from "../api/types.js";
import { InputError, naming, quote } from "../base/errors.js";
import { now as clock } from "../base/time.js";
import { decodeTypedJwt } from "./jws.js";
import { algorithmOf, signCompact } from "./signing-key.js";
import { findSigner } from "./verify-signature.js";
import { bareJwk, toPresentedKey } from "./verifying-key.js";

export const DPOP_WINDOW_S = 60;
const TYPE = "dpop+jwt";

export interface VerifiedDpop {
  /** The thumbprint of the key that signed it. */
  key: string;
  jti: string;
  claims: Record<string, unknown>;
  expiresAt: number;
}

const withoutQuery = (url: string): string => url.replace(/[?#].*/s, "");

/** Whether a proof's `htu` names `url`. The query and the fragment do not count. */
export function isSameUrl(htu: unknown, url: string): boolean {
  const expected = URL.parse(withoutQuery(url))?.href;
  return typeof htu === "string" && expected !== undefined && URL.parse(withoutQuery(htu))?.href === expected;
}

export async function signDpop(key: Jwk, method: string, url: string, claims: object): Promise<Proof> {
  const header = { alg: algorithmOf(key), jwk: bareJwk(key), typ: TYPE };
  const payload = { htm: method, htu: withoutQuery(url), iat: Math.floor(clock()), jti: randomUUID(), ...claims };
  return { jwt: await signCompact(header, JSON.stringify(payload), key), method, url };
}

/** RFC 9449, section 4.3, apart from `ath` and replay, which are the caller's. Throws an InputError with the cause. */
export async function verifyDpop(
  { jwt: text, method, url }: Proof,
  algorithms: readonly string[],
  now: number,
): Promise<VerifiedDpop> {
  const jwt = decodeTypedJwt(text, TYPE);
  const { htm, htu, iat, jti } = jwt.claims;
  const key = naming("its jwk", () => toPresentedKey(jwt.header.jwk));
  if (htm !== method) throw new InputError(`its htm is ${quote(htm)}, not ${quote(method)}`);
  if (!isSameUrl(htu, url)) throw new InputError(`its htu is ${quote(htu)}, not ${quote(withoutQuery(url))}`);
  if (typeof iat !== "number" || Math.abs(now - iat) > DPOP_WINDOW_S)
    throw new InputError(`its iat is not within ${DPOP_WINDOW_S} seconds of now`);
  if (typeof jti !== "string" || jti === "") throw new InputError("it has no jti");
  if (!(await findSigner(jwt, [key], algorithms)))
    throw new InputError(`its signature does not verify with ${algorithms.join(", ")}`);
  return { key: key.thumbprint, jti, claims: jwt.claims, expiresAt: iat + DPOP_WINDOW_S };
}
