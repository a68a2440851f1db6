import { randomUUID } from "node:crypto";
import type { Card, PrepareRequest, Profile } from "../api/types.js";
import { jcs, sha256, toBase64url } from "../base/encoding.js";
import { InputError, naming } from "../base/errors.js";
import { parseConstraints, slotOf, toConstraint } from "../grant/constraint.js";
import { normalScope } from "../grant/scope.js";
import { toPresentedKey } from "../keys/verifying-key.js";
import type { Chain } from "./chain.js";
import { decodeToken, MAX_TOKENS, readToken, transcriptEntry, transcriptHash, type Token } from "./token.js";

export type Order = Omit<PrepareRequest, "chain"> & {
  /** Further claims, such as `status`. */
  claims?: Record<string, unknown>;
};

export interface Draft {
  header: { alg: string };
  payload: string;
  /** As it will be read once it is signed. */
  token: Token;
}

export function cardDigest(card: Card): string {
  return sha256(jcs({ ...card, signatures: undefined }));
}

/** Builds the next token of `parent`, or a root. It inherits and normalises; it does not judge. */
export function draftToken(parent: Chain | undefined, order: Order, profile: Profile, now: number): Draft {
  if (profile === "adc-01")
    throw new InputError("an adc-01 chain is bound to no key, so only its issuer's own software can extend it");
  const above = parent?.tokens ?? [];
  if (above.length >= MAX_TOKENS)
    throw new InputError(`the chain already has ${MAX_TOKENS} tokens, which is the most there can be`);
  const { signer, to } = order;
  if ((signer.kid === undefined) === (signer.jwk === undefined))
    throw new InputError("signer must have either jwk or kid");

  const given = naming("grant", () => parseConstraints(order.grant.constraints, profile));
  const slots = new Set(given.map(slotOf));
  const inherited = parent?.last.constraints.filter((bound) => !slots.has(slotOf(bound))) ?? [];
  const scopes = profile === "intersect-v1" ? order.grant.scopes.map(normalScope) : order.grant.scopes;
  const grant = {
    type: "agent_delegation",
    scopes: [...new Set(scopes)],
    constraints: [...given, ...inherited].map(toConstraint),
  };
  const digest = cardDigest(to.card ?? {});
  const entries = [...above.map((token) => token.transcriptEntry), transcriptEntry(digest, grant)];
  const ctx = { ...parent?.last.ctx, ...order.ctx };
  const iat = Math.floor(now);

  const payload = jcs({
    iss: parent ? (signer.jwk ? parent.last.holder : parent.root.iss) : order.iss,
    sub: parent?.root.sub ?? order.sub,
    client_id: to.id,
    aud: to.id,
    cnf: { jkt: naming("to.jwk", () => toPresentedKey(to.jwk)).thumbprint },
    iat,
    exp: Math.min(iat + order.ttl_s, parent?.last.exp ?? Number.MAX_SAFE_INTEGER),
    jti: randomUUID(),
    del_depth: above.length,
    del_max_depth: order.del_max_depth,
    par_hash: parent?.last.id,
    authorization_details: [grant],
    ctx: Object.keys(ctx).length > 0 ? ctx : undefined,
    ...(profile === "intersect-v1" && { res_alg: profile, card_digest: digest, res_hash: transcriptHash(entries) }),
    ...order.claims,
  });
  const keyReference = signer.jwk
    ? { jwk: naming("signer.jwk", () => toPresentedKey(signer.jwk)).jwk }
    : { kid: signer.kid };
  // In canonical order, since jose writes the header as it is given.
  const header = { alg: signer.alg, ...keyReference, typ: "at+jwt" };
  const unsigned = `${toBase64url(JSON.stringify(header))}.${toBase64url(payload)}.`;
  return {
    header,
    payload,
    token: naming("the token would be malformed", () => readToken(decodeToken(unsigned), profile)),
  };
}
