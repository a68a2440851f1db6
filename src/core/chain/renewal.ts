// A renewed token is its first token with a later exp and, if its parent was renewed, another par_hash. Its jti and iat
// stay, so whatever revokes the first revokes it too.
import { sha256, toBase64url } from "../base/encoding.js";
import { isRecord } from "../base/json.js";
import { jcs } from "../keys/jcs.js";
import { claim, isName, isNumber, type Claims } from "./claims.js";

/** Empty in a token that may be renewed. In a renewed one, the `exp` and `par_hash` of the first. */
export const RENEWAL_CLAIM = "hopgate_renewal";

interface Replaced {
  exp?: number;
  par_hash?: string;
}

function isReplaced(value: unknown): value is Replaced {
  if (!isRecord(value)) return false;
  const { length } = Object.keys(value);
  return length === 0 || (length === 2 && isNumber(value.exp) && isName(value.par_hash));
}

const replacedIn = (claims: Claims): Replaced =>
  claim(claims, RENEWAL_CLAIM, isReplaced, "empty, or the exp and par_hash of the token that it renews");

/** The id of the first token, worked out and not taken on trust: a token that differs in anything else has another. */
export function firstIdOf(claims: Claims, signingInput: string, id: string): string {
  const replaced = replacedIn(claims);
  if (replaced.exp === undefined) return id;
  const header = signingInput.slice(0, signingInput.indexOf("."));
  return sha256(`${header}.${toBase64url(jcs({ ...claims, ...replaced, [RENEWAL_CLAIM]: {} }))}`);
}

export function renewedClaims(claims: Claims, exp: number, parentId: string): Claims {
  const first = { exp: claims.exp, par_hash: claims.par_hash, ...replacedIn(claims) };
  return { ...claims, exp, par_hash: parentId, [RENEWAL_CLAIM]: first };
}
