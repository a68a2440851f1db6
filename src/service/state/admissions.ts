import { sha256 } from "../../core/base/encoding.js";
import type { RevocableChain } from "../../core/facts/revocable.js";
import type { Admission } from "./store.js";

// A call such as GetTask carries no chain, and a task outlives its own. So the store keeps what a revocation can name of
// the last chain that each caller sent to each agent for each principal.

const KEPT_S = 90 * 86_400;

export const callerId = (agent: string, caller: string): string => sha256(JSON.stringify([agent, caller]));

export const admissionId = (agent: string, caller: string, principal: string): string =>
  sha256(JSON.stringify([agent, caller, principal]));

export function admissionOf(agent: string, caller: string, chain: RevocableChain, now: number): Admission {
  const admitted: RevocableChain = {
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
    id: admissionId(agent, caller, chain.tokens[0]?.sub as string),
    caller: callerId(agent, caller),
    body: JSON.stringify(admitted),
    expiresAt: now + KEPT_S,
    lifetime: KEPT_S,
  };
}
