import { randomUUID } from "node:crypto";
import type { Constraint, PrepareRequest, Profile } from "../api/types.js";
import { toBase64url } from "../base/encoding.js";
import { InputError, withSubject } from "../base/errors.js";
import { isRecord } from "../base/json.js";
import { cardDigest } from "../card/digest.js";
import { parseConstraints, toConstraint, withInherited, type Bound } from "../grant/constraint.js";
import { PROFILES } from "../grant/profile.js";
import { normalScope } from "../grant/scope.js";
import { jcs } from "../keys/jcs.js";
import { toPresentedKey } from "../keys/verifying-key.js";
import type { Chain } from "./chain.js";
import { decodeToken, MAX_TOKENS, readToken, transcriptEntry, transcriptHash, type Token } from "./token.js";

export type TokenRequest = Omit<PrepareRequest, "chain" | "to"> & {
  /** With the holder's key, or only its thumbprint. */
  to: PrepareRequest["to"] | { id: string; jkt: string; card?: undefined };
  /** Further claims, such as `status`. */
  claims?: Record<string, unknown>;
};

export interface Draft {
  header: { alg: string };
  payload: string;
  /** As it will be read once it is signed. */
  token: Token;
  /** The constraints that it does not inherit. */
  given: Bound[];
}

function withNormalScope(constraint: Constraint): Constraint {
  const scope: unknown = isRecord(constraint) ? constraint.scope : undefined;
  return typeof scope === "string" ? { ...constraint, scope: normalScope(scope) } : constraint;
}

/** Builds the next token of `parent`, or a root. It inherits and normalises; it does not judge. */
export function draftToken(parent: Chain | undefined, request: TokenRequest, profile: Profile, now: number): Draft {
  const { bearer, hasResourceScopes, signsDerivation } = PROFILES[profile];
  if (bearer)
    throw new InputError(`an ${profile} chain is bound to no key, so only its issuer's own software can extend it`);
  const above = parent?.tokens ?? [];
  if (above.length >= MAX_TOKENS)
    throw new InputError(`the chain already has ${MAX_TOKENS} tokens, which is the most there can be`);
  const { signer, to } = request;
  if ((signer.kid === undefined) === (signer.jwk === undefined))
    throw new InputError("signer must have either jwk or kid");

  const { constraints } = request.grant;
  const given = withSubject("grant", () =>
    parseConstraints(Array.isArray(constraints) ? constraints.map(withNormalScope) : constraints, profile),
  );
  const scopes = hasResourceScopes ? request.grant.scopes.map(normalScope) : request.grant.scopes;
  const grant = {
    type: "agent_delegation",
    scopes: [...new Set(scopes)],
    constraints: withInherited(given, parent?.last.constraints ?? []).map(toConstraint),
  };
  const digest = cardDigest(to.card ?? {});
  const entries = [...above.map((token) => token.transcriptEntry), transcriptEntry(digest, grant)];
  const ctx = { ...parent?.last.ctx, ...request.ctx };
  const iat = Math.floor(now);
  const childIssuer = signer.jwk ? parent?.last.holder : parent?.root.iss;

  const payload = jcs({
    iss: parent ? childIssuer : request.iss,
    sub: parent?.root.sub ?? request.sub,
    client_id: to.id,
    aud: to.id,
    cnf: { jkt: "jkt" in to ? to.jkt : withSubject("to.jwk", () => toPresentedKey(to.jwk)).thumbprint },
    iat,
    exp: Math.min(iat + request.ttl_s, parent?.last.exp ?? Number.MAX_SAFE_INTEGER),
    jti: randomUUID(),
    del_depth: above.length,
    del_max_depth: request.del_max_depth,
    par_hash: parent?.last.id,
    authorization_details: [grant],
    ctx: Object.keys(ctx).length > 0 ? ctx : undefined,
    ...(signsDerivation && { res_alg: profile, card_digest: digest, res_hash: transcriptHash(entries) }),
    ...request.claims,
  });
  const keyReference = signer.jwk
    ? { jwk: withSubject("signer.jwk", () => toPresentedKey(signer.jwk)).jwk }
    : { kid: signer.kid };
  // In canonical order, since jose writes the header as it is given.
  const header = { alg: signer.alg, ...keyReference, typ: "at+jwt" };
  const unsigned = `${toBase64url(JSON.stringify(header))}.${toBase64url(payload)}.`;
  return {
    header,
    payload,
    given,
    token: withSubject("the token would be malformed", () => readToken(decodeToken(unsigned), profile)),
  };
}
