import type { Phase, Proof } from "../api/types.js";
import { sha256 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { DPOP_WINDOW_S } from "../keys/dpop.js";
import { hasKey } from "../keys/key-source.js";
import { verifyDpop } from "../keys/verify-dpop.js";
import { ASYMMETRIC_ALGORITHMS } from "../keys/verifying-key.js";
import type { VerifiedChain } from "./chain.js";

export interface ValidProof {
  /** The thumbprint of the key that signed it. Whether that is the actor's is for the holder gate. */
  key: string;
  /** What the store remembers, so that it is accepted once. */
  use: { id: string; expiresAt: number; lifetime: number };
}

export type CheckedProof = { problem: string } | (ValidProof & { issuer_key: boolean });

async function verify(
  proof: Proof,
  algorithms: readonly string[],
  purpose: string,
  now: number,
): Promise<ValidProof & { ath: unknown }> {
  const { key, jti, claims, expiresAt } = await verifyDpop(proof, algorithms, now);
  return {
    key,
    ath: claims.ath,
    use: { id: sha256(`${key} ${purpose} ${jti}`), expiresAt, lifetime: 2 * DPOP_WINDOW_S },
  };
}

function toProblem(error: unknown): { problem: string } {
  if (error instanceof InputError) return { problem: error.message };
  throw error;
}

export function checkProof(proof: Proof, chain: VerifiedChain, phase: Phase, now: number): Promise<CheckedProof> {
  return verify(proof, chain.issuer.algorithms, phase, now).then(({ key, ath, use }) => {
    if (ath !== sha256(chain.last.text)) return { problem: "its ath is not the hash of the chain's last token" };
    return { key, issuer_key: hasKey(chain.issuer.keys, key), use };
  }, toProblem);
}

/** For a call that carries no chain. */
export function checkCallProof(proof: Proof, now: number): Promise<ValidProof | { problem: string }> {
  return verify(proof, ASYMMETRIC_ALGORITHMS, "call", now).catch(toProblem);
}
