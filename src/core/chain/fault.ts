import type { Reason } from "../api/types.js";
import { InputError } from "../base/errors.js";

export type VerificationCode =
  | "malformed"
  | "duplicate_member"
  | "non_finite"
  | "non_canonical"
  | "chain_incomplete"
  | "signature_invalid"
  | "par_hash_mismatch"
  | "issuer_mismatch"
  | "principal_altered"
  | "expired";

/** Why a token cannot be read. */
export class TokenFault extends InputError {
  constructor(
    readonly code: VerificationCode,
    message: string,
  ) {
    super(message);
  }
}

export function verificationReason(code: VerificationCode, hop: number, message: string): Reason {
  return { code, gate: code === "chain_incomplete" ? "intersection" : "verification", hop, message };
}
