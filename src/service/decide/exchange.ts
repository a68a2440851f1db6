import { randomUUID } from "node:crypto";
import type { IssuedRoot } from "../../core/api/types.js";
import { InputError, messageOf, quote } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import { draftToken } from "../../core/chain/draft.js";
import { LOGIN_CLAIM } from "../../core/chain/origin.js";
import { parseScopes } from "../../core/grant/scope.js";
import { algorithmOf, signCompact } from "../../core/keys/signing-key.js";
import { thumbprintOf } from "../../core/keys/verifying-key.js";
import type { Policy } from "../../core/policy/policy.js";
import { MAX_ROOT_TTL_S, type GrantConfig } from "../login/config.js";
import type { Login } from "../login/login.js";
import { copiedClaims, fill, isFor, principalOf } from "../login/mapping.js";
import type { Subject } from "../login/providers.js";
import { ISSUED_TOKEN_TYPE, LoginRefused, readExchangeRequest, type ExchangeRequest } from "../login/request.js";
import type { ClientConfig } from "../trust/clients.js";
import type { Service } from "./service.js";

const MAX_DEPTH = 5;

function refusing<T>(code: LoginRefused["code"], work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof InputError && !(error instanceof LoginRefused)
      ? new LoginRefused(code, messageOf(error))
      : error;
  }
}

function narrowed(policy: Policy, grant: GrantConfig, wanted: string[] | undefined): string[] {
  if (!wanted) return grant.scopes;
  const asked = refusing("invalid_scope", () => parseScopes(wanted, "intersect-v1"));
  const [beyond] = policy.uncovered(parseScopes(grant.scopes, "intersect-v1"), asked);
  if (beyond !== undefined) throw new LoginRefused("invalid_scope", `${quote(beyond)} is not granted to this person`);
  return wanted;
}

function signRoot(
  login: Login,
  subject: Subject,
  grant: GrantConfig,
  { agent, thumbprint }: ExchangeRequest,
): Promise<string> {
  const { iat, exp } = subject.claims;
  const claims = copiedClaims(subject);
  const request = {
    signer: { alg: algorithmOf(login.key), kid: thumbprintOf(login.key) },
    iss: login.issuer,
    sub: principalOf(subject),
    to: { id: agent, jkt: thumbprint },
    grant: { scopes: grant.scopes, constraints: grant.constraints },
    ctx: Object.fromEntries(Object.entries(grant.ctx).map(([name, template]) => [name, fill(template, subject)])),
    ttl_s: grant.ttl_s,
    del_max_depth: MAX_DEPTH,
    claims: {
      // Whoever has the person's token must not undo the revocation of a root by asking for another.
      jti: subject.digest,
      [LOGIN_CLAIM]: {
        id: subject.digest,
        iat: Math.floor(iat),
        until: Math.ceil(exp) + MAX_ROOT_TTL_S,
        nonce: randomUUID(),
      },
      ...(Object.keys(claims).length > 0 && { principal_claims: claims }),
    },
  };
  const { header, payload } = refusing("invalid_grant", () => draftToken(undefined, request, "intersect-v1", now()));
  return signCompact(header, payload, login.key);
}

/** Turns a person's token into a root for one agent and key. Nothing is given out that the gates would refuse, or that is not in the log. */
export async function exchange(
  { configured, store, log }: Service,
  client: ClientConfig,
  form: URLSearchParams,
): Promise<IssuedRoot> {
  const { login, policy, chains, agents } = configured;
  if (!login) throw new InputError("This service has no login in its configuration", 404);
  const request = readExchangeRequest(form);
  const { agent } = request;
  if (!policy.actsFor(client.id, agent))
    throw new LoginRefused("unauthorized_client", `The client ${client.id} does not act for ${quote(agent)}`);
  const subject = await login.providers.verify(request.subjectToken);
  const { principals, iss: provider } = subject.provider;
  if (principals && !policy.matchesAny(principals, principalOf(subject)))
    throw new LoginRefused("invalid_grant", "The subject token names a principal that its provider may not assert");
  const grant = login.grants.find((each) => isFor(each, subject) && policy.matchesAny(each.to, agent));
  if (!grant) throw new LoginRefused("invalid_target", `None of login.grants is for this person and ${quote(agent)}`);

  const token = await signRoot(login, subject, { ...grant, scopes: narrowed(policy, grant, request.scopes) }, request);
  const chain = await chains.verify([token]);
  if ("refusal" in chain) throw new LoginRefused("invalid_grant", chain.refusal.message);
  if ((await agents.check(chain)).some((listed) => !listed.key_listed))
    throw new LoginRefused("invalid_request", `dpop_jkt is not one of the keys that agents lists for ${quote(agent)}`);
  const [reason] = [
    ...policy.judgeOffline(chain, { now: now() }, undefined).reasons,
    ...policy.judgeFreshness({ revocations: store.revocations().matching(chain) }),
  ];
  if (reason) throw new LoginRefused("invalid_grant", reason.message);

  const { sub: principal, jti, exp, iat } = chain.root;
  const scopes = Object.keys(chain.root.scopes);
  log.requireWritable();
  log.record({
    type: "root_issued",
    client: client.id,
    provider,
    principal,
    holder: agent,
    key: request.thumbprint,
    jti,
    scopes,
    exp,
  });
  log.requireWritable();
  return {
    access_token: token,
    issued_token_type: ISSUED_TOKEN_TYPE,
    token_type: "DPoP",
    expires_in: exp - iat,
    scope: scopes.join(" "),
  };
}
