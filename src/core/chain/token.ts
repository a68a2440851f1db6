import type { Context, Hop, Profile } from "../api/types.js";
import { fromBase64url, jcs, sha256 } from "../base/encoding.js";
import { InputError, naming } from "../base/errors.js";
import { isRecord, isStringArray } from "../base/json.js";
import { parseAdc01Constraint } from "../grant/adc-01.js";
import { parseConstraints, toConstraint, type Bound } from "../grant/constraint.js";
import { parseScopes, type ScopeSet } from "../grant/scope.js";
import type { Jws } from "../keys/jws.js";
import { toPresentedKey } from "../keys/verifying-key.js";
import { parseCanonical } from "./canonical-json.js";
import { TokenFault } from "./fault.js";
import { parseHeader, type Header } from "./header.js";

export const MAX_TOKENS = 16;

type Claims = Record<string, unknown>;

export interface DecodedToken extends Jws {
  readonly text: string;
  readonly header: Header;
  readonly claims: Claims;
}

/** A token of any profile, in the one form that the rest of hopgate reads. Parsing it proves nothing. */
export interface Token extends Jws {
  readonly text: string;
  readonly header: Header;
  /** The hash of the signing input: what a child's `par_hash` holds. It stands for the whole chain up to here. */
  readonly id: string;
  readonly iss: string;
  readonly sub: string;
  readonly jti: string;
  readonly holder: string;
  /** The thumbprint of the holder's key, if the token is bound to one. */
  readonly holderKey: string | undefined;
  readonly aud: string[] | null;
  readonly iat: number;
  readonly nbf: number | undefined;
  readonly exp: number;
  readonly depth: number;
  readonly maxDepth: number | undefined;
  readonly parentId: string | undefined;
  readonly scopes: ScopeSet;
  readonly constraints: Bound[];
  readonly ctx: Context | undefined;
  readonly status: unknown;
  readonly resAlg: unknown;
  readonly resHash: unknown;
  readonly cardDigest: unknown;
  /** This hop's part of the signed derivation. */
  readonly transcriptEntry: string;
}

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
  return "res_alg" in claims ? "intersect-v1" : "client_id" in claims ? "adc-04" : "adc-01";
}

export function readToken(
  { text, header, alg, signingInput, signature, claims }: DecodedToken,
  profile: Profile,
): Token {
  const legacy = profile === "adc-01";
  const depth = claim(claims, "del_depth", isCount, "a whole number from 0");
  if (depth === 0 && "par_hash" in claims)
    throw new InputError("it is a root (del_depth 0), so it must have no par_hash");
  const grant = grantOf(claims);
  const sub = claim(claims, "sub", isName, NAME);
  return {
    text,
    header,
    alg,
    signingInput,
    signature,
    id: sha256(signingInput),
    iss: claim(claims, "iss", isName, NAME),
    sub,
    jti: claim(claims, "jti", isName, NAME),
    holder: legacy ? sub : claim(claims, "client_id", isName, NAME),
    holderKey: legacy ? undefined : confirmedKey(claims.cnf),
    aud: legacy && (claims.aud ?? null) === null ? null : audienceOf(claims.aud),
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
    constraints: parseConstraints(grant.constraints, profile, legacy ? parseAdc01Constraint : undefined),
    ctx: "ctx" in claims ? claim(claims, "ctx", isContext, "a map of strings") : undefined,
    status: claims.status,
    resAlg: claims.res_alg,
    resHash: claims.res_hash,
    cardDigest: claims.card_digest,
    transcriptEntry: profile === "intersect-v1" ? transcriptEntry(claims.card_digest, grant) : "",
  };
}

export function transcriptEntry(cardDigest: unknown, grant: object): string {
  return jcs({ card_digest: cardDigest, grant });
}

/** What `res_hash` must be. The entries are canonical already, so joining them gives the JCS of the whole. */
export function transcriptHash(entries: readonly string[]): string {
  return sha256(`{"alg":"intersect-v1","hops":[${entries.join(",")}]}`);
}

export function toHop({ iss, holder, jti, header, scopes, constraints, ctx = {}, iat, exp }: Token): Hop {
  return {
    iss,
    client_id: holder,
    jti,
    signed_by: header.signedBy,
    scopes: Object.keys(scopes),
    constraints: constraints.map(toConstraint),
    ctx,
    iat,
    exp,
  };
}

const NAME = "a non-empty string";
const TIME = "a number of seconds since 1970";
const isName = (value: unknown): value is string => typeof value === "string" && value !== "";
const isNumber = (value: unknown): value is number => typeof value === "number";
const isCount = (value: unknown): value is number => Number.isInteger(value) && (value as number) >= 0;
const isPositive = (value: unknown): value is number => isCount(value) && value > 0;
const isContext = (value: unknown): value is Context => isRecord(value) && isStringArray(Object.values(value));

function claim<T>(claims: Claims, name: string, fits: (value: unknown) => value is T, shape: string): T {
  const value = claims[name];
  if (!fits(value)) throw new InputError(`its ${name} must be ${shape}`);
  return value;
}

function audienceOf(aud: unknown): string[] {
  if (typeof aud === "string") return [aud];
  if (isStringArray(aud) && aud.length > 0) return aud;
  throw new InputError("its aud must be a string or a non-empty array of strings");
}

function grantOf({ authorization_details: details }: Claims): Claims {
  const grant: unknown = Array.isArray(details) && details.length === 1 ? details[0] : undefined;
  if (
    isRecord(grant) &&
    grant.type === "agent_delegation" &&
    Object.keys(grant).every((name) => name === "type" || name === "scopes" || name === "constraints")
  )
    return grant;
  throw new InputError(
    'its authorization_details must be one grant with type "agent_delegation", scopes, constraints and no other member',
  );
}

function confirmedKey(cnf: unknown): string | undefined {
  const { jkt, jwk, "x5t#S256": certificate } = isRecord(cnf) ? cnf : {};
  const key = jwk === undefined ? jkt : naming("its cnf.jwk", () => toPresentedKey(jwk)).thumbprint;
  if (isName(key) && (jkt ?? key) === key) return key;
  if (key === undefined && isName(certificate)) return undefined;
  throw new InputError("its cnf must name one key, by jkt, jwk or x5t#S256");
}
