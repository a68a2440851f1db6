import type { Phase, Proof } from "../api/types.js";
import { sha256 } from "../common/encoding.js";
import { InputError } from "../common/errors.js";
import { DPOP_WINDOW_S, verifyDpop } from "../keys/dpop.js";
import { hasKey } from "../keys/key-source.js";
import type { VerifiedChain } from "./chain.js";

export type CheckedProof =
  | { problem: string }
  | {
      /** The thumbprint of the key that signed it. Whether that is the actor's is for the holder gate. */
      key: string;
      issuer_key: boolean;
      /** What the store remembers, so that it is accepted once. */
      use: { id: string; expiresAt: number; lifetime: number };
    };

export async function checkProof(proof: Proof, chain: VerifiedChain, phase: Phase, now: number): Promise<CheckedProof> {
  try {
    const { key, jti, claims, expiresAt } = await verifyDpop(proof, chain.issuer.algorithms, now);
    if (claims.ath !== sha256(chain.last.text)) return { problem: "its ath is not the hash of the chain's last token" };
    const isIssuers = hasKey(chain.issuer.keys, key);
    return {
      key,
      issuer_key: isIssuers,
      use: { id: sha256(`${key} ${phase} ${jti}`), expiresAt, lifetime: 2 * DPOP_WINDOW_S },
    };
  } catch (error) {
    if (error instanceof InputError) return { problem: error.message };
    throw error;
  }
}
