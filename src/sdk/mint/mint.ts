import { decodeProtectedHeader } from "jose/decode/protected_header";
import type { Card, Constraint, Context, Jwk, Proof } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import { parseWithoutVerifying, toChain, type Chain } from "../../core/chain/chain.js";
import { draftToken, type Draft, type TokenRequest } from "../../core/chain/draft.js";
import { RENEWAL_CLAIM, renewedClaims } from "../../core/chain/renewal.js";
import { decodeToken } from "../../core/chain/token.js";
import { requireKnownTypes } from "../../core/grant/constraint.js";
import { PROFILES } from "../../core/grant/profile.js";
import { signDpop } from "../../core/keys/dpop.js";
import { jcs } from "../../core/keys/jcs.js";
import { algorithmOf, kidOf, signCompact } from "../../core/keys/signing-key.js";
import { bareJwk, thumbprintOf } from "../../core/keys/verifying-key.js";
import { refusalOf } from "../client/errors.js";
import { refuseUnknownOptions } from "../client/options.js";

export interface Recipient {
  /** The agent's name, such as `spiffe://acme.example/executor`. */
  id: string;
  /** Its public key. */
  key: Jwk;
  /** Its Agent Card as served, if it has one. */
  card?: Card;
}

interface MintOptions {
  /** The signer's private key. */
  key: Jwk;
  to: Recipient;
  scopes: string[];
  constraints?: Constraint[];
  /** Pins the task's context, such as `{ tenant: "acme" }`. */
  ctx?: Context;
  /** How long the token lasts: 3,600 seconds for a root and 300 for a child, unless given. A child never outlives its parent. */
  ttlSeconds?: number;
  /** An entry of a Token Status List, through which the issuer can revoke the token. */
  status?: { uri: string; idx: number };
}

export interface IssueOptions extends MintOptions {
  /** The issuer's `iss` in the service's configuration. */
  issuer: string;
  /** Who is accountable: every token's `sub`. */
  principal: string;
  /** The most tokens that the chain may have. 5 unless given. */
  maxDepth?: number;
}

export interface DelegateOptions extends MintOptions {
  /** A chain whose last token is bound to `key`. */
  chain: string[];
  /** Lowers the chain's `del_max_depth`. */
  maxDepth?: number;
  /** The service's `zones`. Needed only to grant a host under a parent's zone. */
  zones?: Record<string, string[]>;
}

export const CHILD_TTL_S = 300;

const MINT_OPTIONS = ["key", "to", "scopes", "constraints", "ctx", "ttlSeconds", "status", "maxDepth"];

function requestOf(
  { to, scopes, constraints, ctx, ttlSeconds, status }: MintOptions,
  defaultTtl: number,
): Omit<TokenRequest, "signer"> {
  const ttl = ttlSeconds ?? defaultTtl;
  if (!Number.isInteger(ttl) || ttl < 1)
    throw new InputError("the lifetime must be a whole number of seconds, 1 or more");
  if (!Array.isArray(scopes) || scopes.some((scope) => typeof scope !== "string"))
    throw new InputError("scopes must be an array of strings");
  return {
    to: { id: to.id, jwk: bareJwk(to.key), card: to.card },
    grant: { scopes, constraints },
    ttl_s: ttl,
    ctx,
    claims: status && { status: { status_list: status } },
  };
}

/** Signs a root, and returns it as a chain of one token. */
export async function issue(options: IssueOptions): Promise<string[]> {
  refuseUnknownOptions("issue", options, [...MINT_OPTIONS, "issuer", "principal"]);
  const { key, issuer, principal, maxDepth = 5 } = options;
  const request = {
    ...requestOf(options, 3600),
    signer: { alg: algorithmOf(key), kid: kidOf(key) },
    iss: issuer,
    sub: principal,
    del_max_depth: maxDepth,
  };
  const { header, payload, given } = draftToken(undefined, request, "intersect-v1", now());
  requireKnownTypes(given);
  return [await signCompact(header, payload, key)];
}

function draftChild(options: DelegateOptions, claims?: Record<string, unknown>): { parent: Chain; draft: Draft } {
  refuseUnknownOptions("delegate", options, [...MINT_OPTIONS, "chain", "zones"]);
  const { key, chain, maxDepth } = options;
  const parent = parseWithoutVerifying(chain);
  if (!PROFILES[parent.profile].bearer && parent.last.holderKey !== thumbprintOf(key))
    throw new InputError(`the chain is granted to ${parent.last.holder} under another key than this one`);
  const request = {
    ...requestOf(options, CHILD_TTL_S),
    ...(claims && { claims }),
    signer: { alg: algorithmOf(key), jwk: bareJwk(key) },
    del_max_depth: maxDepth,
  };
  return { parent, draft: draftToken(parent, request, parent.profile, now()) };
}

async function signChild(
  parent: Chain,
  { header, payload }: Pick<Draft, "header" | "payload">,
  key: Jwk,
): Promise<string[]> {
  return [...parent.tokens.map(({ text }) => text), await signCompact(header, payload, key)];
}

/** For a child that the service will judge before anyone else sees it. */
export function delegateWithoutChecking(options: DelegateOptions, isRenewable = false): Promise<string[]> {
  const { parent, draft } = draftChild(options, isRenewable ? { [RENEWAL_CLAIM]: {} } : undefined);
  return signChild(parent, draft, options.key);
}

/** Signs `token` again as the child of `parent`, which is its own parent or a renewal of that. */
export function renew(token: string, parent: Chain, exp: number, key: Jwk): Promise<string[]> {
  const payload = jcs(renewedClaims(decodeToken(token).claims, exp, parent.last.id));
  return signChild(parent, { header: decodeProtectedHeader(token) as Draft["header"], payload }, key);
}

/**
 * Signs the next token of a chain, and returns the longer chain. The child inherits its parent's constraints and
 * context. Throws `DelegationRefused`, and signs nothing, if it would widen the chain in any way.
 */
export async function delegate(options: DelegateOptions): Promise<string[]> {
  const { parent, draft } = draftChild(options);
  requireKnownTypes(draft.given);
  if (now() >= parent.last.exp)
    throw refusalOf("AttestationInvalid", [{ code: "expired", message: "The chain has expired; ask for a new grant" }]);
  const { requireSoundLastHop } = await import("./local-policy.js");
  requireSoundLastHop(toChain([...parent.tokens, draft.token], parent.profile), options.zones ?? {});
  return signChild(parent, draft, options.key);
}

/** Makes a DPoP proof over a chain's last token, for one request to `url`. */
export function prove({
  chain,
  key,
  url,
  method = "POST",
}: {
  chain: string[];
  key: Jwk;
  url: string;
  method?: string;
}): Promise<Proof> {
  return signDpop(key, method, url, { ath: sha256(chain.at(-1) ?? "") });
}
