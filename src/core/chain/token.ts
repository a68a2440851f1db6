import type { Context, Hop, Profile } from "../api/types.js";
import { fromBase64url, sha256 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { parseConstraints, toConstraint } from "../grant/constraint.js";
import { PROFILES } from "../grant/profile.js";
import { parseScopes, type ScopeSet } from "../grant/scope.js";
import { jcs } from "../keys/jcs.js";
import type { Jws } from "../keys/jws.js";
import { translateAdc01 } from "./adc-01.js";
import { parseCanonical } from "./canonical-json.js";
import {
  audienceOf,
  claim,
  confirmedKey,
  grantOf,
  isContext,
  isCount,
  isName,
  isNumber,
  isPositive,
  isSmallObject,
  NAME,
  TIME,
  type Claims,
  type Grantee,
} from "./claims.js";
import { TokenFault } from "./fault.js";
import { parseHeader, type Header } from "./header.js";
import { isLogin, LOGIN_CLAIM, type Login } from "./origin.js";
import { firstIdOf, RENEWAL_CLAIM } from "./renewal.js";

export const MAX_TOKENS = 16;

export interface DecodedToken extends Jws {
  readonly text: string;
  readonly header: Header;
  readonly claims: Claims;
}

/** A token of any profile, in the one form that the rest of hopgate reads. Parsing it proves nothing. */
export interface Token extends Jws, Grantee {
  readonly text: string;
  readonly header: Header;
  /** The hash of the signing input: what a child's `par_hash` holds. It stands for the whole chain up to here. */
  readonly id: string;
  /** For a token that may be renewed, the id of the first of its renewals. */
  readonly firstId: string | undefined;
  readonly tail: string;
  readonly iss: string;
  readonly sub: string;
  readonly jti: string;
  readonly iat: number;
  readonly nbf: number | undefined;
  readonly exp: number;
  readonly depth: number;
  readonly maxDepth: number | undefined;
  readonly parentId: string | undefined;
  readonly scopes: ScopeSet;
  readonly ctx: Context | undefined;
  /** What the issuer says of the principal. Only a root's counts. */
  readonly principalClaims: Claims | undefined;
  /** The login that a root was exchanged for. */
  readonly login: Login | undefined;
  readonly status: unknown;
  readonly resAlg: unknown;
  readonly resHash: unknown;
  readonly cardDigest: unknown;
  /** This hop's part of the signed derivation. */
  readonly transcriptEntry: string;
}

/** The end of a signature is as good a key to a cache as the whole token, and far cheaper to hash. A hit is then compared in full. */
export const tailOf = (text: string): string => text.slice(-32);

export function decodeToken(text: string): DecodedToken {
  const [header, payload, signature, extra] = text.split(".", 4);
  if (!header || !payload || signature === undefined || extra !== undefined || !fromBase64url(signature)) {
    throw new TokenFault("malformed", "it is not a compact JWS: three parts in unpadded base64url, joined by dots");
  }
  const parsed = parseHeader(header);
  const signingInput = text.slice(0, -signature.length - 1);
  return { text, header: parsed, alg: parsed.alg, signingInput, signature, claims: parseCanonical(payload, "payload") };
}

/** Never decides how a chain is verified: only its issuer's configuration does. */
export function apparentProfile({ claims }: DecodedToken): Profile {
  if ("res_alg" in claims) return "intersect-v1";
  return "client_id" in claims ? "adc-04" : "adc-01";
}

export function readToken(
  { text, header, alg, signingInput, signature, claims }: DecodedToken,
  profile: Profile,
): Token {
  const depth = claim(claims, "del_depth", isCount, "a whole number from 0");
  if (depth === 0 && "par_hash" in claims)
    throw new InputError("it is a root (del_depth 0), so it must have no par_hash");
  const grant = grantOf(claims);
  const sub = claim(claims, "sub", isName, NAME);
  const { holder, holderKey, aud, constraints } =
    profile === "adc-01" ? translateAdc01(claims, grant) : readGrantee(claims, grant, profile);
  const id = sha256(signingInput);
  return {
    text,
    header,
    alg,
    signingInput,
    signature,
    id,
    firstId: depth > 0 && RENEWAL_CLAIM in claims ? firstIdOf(claims, signingInput, id) : undefined,
    tail: tailOf(text),
    iss: claim(claims, "iss", isName, NAME),
    sub,
    jti: claim(claims, "jti", isName, NAME),
    holder,
    holderKey,
    aud,
    iat: claim(claims, "iat", isNumber, TIME),
    nbf: "nbf" in claims ? claim(claims, "nbf", isNumber, TIME) : undefined,
    exp: claim(claims, "exp", isNumber, TIME),
    depth,
    maxDepth:
      depth === 0 || "del_max_depth" in claims
        ? claim(claims, "del_max_depth", isPositive, "a whole number from 1")
        : undefined,
    parentId: depth === 0 ? undefined : claim(claims, "par_hash", isName, NAME),
    scopes: parseScopes(grant.scopes, profile),
    constraints,
    ctx: "ctx" in claims ? claim(claims, "ctx", isContext, "a map of strings") : undefined,
    principalClaims:
      depth === 0 && "principal_claims" in claims
        ? claim(claims, "principal_claims", isSmallObject, "an object of at most 4 KiB")
        : undefined,
    login:
      depth === 0 && LOGIN_CLAIM in claims
        ? claim(claims, LOGIN_CLAIM, isLogin, "an id, an iat and an until")
        : undefined,
    status: claims.status,
    resAlg: claims.res_alg,
    resHash: claims.res_hash,
    cardDigest: claims.card_digest,
    transcriptEntry: PROFILES[profile].signsDerivation ? transcriptEntry(claims.card_digest, grant) : "",
  };
}

function readGrantee(claims: Claims, grant: Claims, profile: Profile): Grantee {
  return {
    holder: claim(claims, "client_id", isName, NAME),
    holderKey: confirmedKey(claims.cnf),
    aud: audienceOf(claims.aud),
    constraints: parseConstraints(grant.constraints, profile),
  };
}

export function transcriptEntry(cardDigest: unknown, grant: object): string {
  return jcs({ card_digest: cardDigest, grant });
}

/** What `res_hash` must be. The entries are canonical already, so joining them gives the JCS of the whole. */
export function transcriptHash(entries: readonly string[]): string {
  return sha256(`{"alg":"intersect-v1","hops":[${entries.join(",")}]}`);
}

export function toHop({
  iss,
  holder,
  holderKey,
  jti,
  header,
  scopes,
  constraints,
  ctx = {},
  iat,
  exp,
  login,
}: Token): Hop {
  return {
    iss,
    client_id: holder,
    jti,
    key: holderKey,
    signed_by: header.signedBy,
    scopes: Object.keys(scopes),
    constraints: constraints.map(toConstraint),
    ctx,
    iat,
    exp,
    logged_in_at: login?.iat,
  };
}
