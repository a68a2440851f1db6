import type { VerifiedChain } from "../../core/chain/chain.js";
import { sha256 } from "../../core/base/encoding.js";
import type { RevocableChain } from "./revocation-view.js";
import type { Admission } from "./store.js";

// A call such as GetTask carries no chain, and a task outlives its own. So the store keeps what a revocation can name of
// the last chain that each caller sent to each agent for each principal.

const KEPT_S = 90 * 86_400;

export interface AdmittedChain extends RevocableChain {
  tokens: (RevocableChain["tokens"][number] & { exp: number; status?: unknown })[];
}

/** A caller is known by its key if it gave a proof, and otherwise as the user that the agent authenticated. */
export function callerName(key: string | undefined, user: string | undefined): string | undefined {
  if (key !== undefined) return `key:${key}`;
  return user === undefined ? undefined : `user:${user}`;
}

export const callerId = (agent: string, caller: string): string => sha256(JSON.stringify([agent, caller]));

export const admissionId = (agent: string, caller: string, principal: string): string =>
  sha256(JSON.stringify([agent, caller, principal]));

export function admissionOf(agent: string, caller: string, chain: VerifiedChain, now: number): Admission {
  const admitted: AdmittedChain = {
    profile: chain.profile,
    tokens: chain.tokens.map(({ iss, sub, jti, holder, holderKey, iat, exp, scopes, status }) => ({
      iss,
      sub,
      jti,
      holder,
      holderKey,
      iat,
      exp,
      scopes,
      status,
    })),
    signers: chain.signers.map(({ thumbprint }) => ({ thumbprint })),
  };
  return {
    id: admissionId(agent, caller, chain.root.sub),
    caller: callerId(agent, caller),
    body: JSON.stringify(admitted),
    expiresAt: now + KEPT_S,
    lifetime: KEPT_S,
  };
}
