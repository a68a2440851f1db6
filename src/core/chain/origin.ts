import { isRecord } from "../base/json.js";

export const LOGIN_CLAIM = "hopgate_login";

/** Of the token that a root was exchanged for: its digest, when it was issued, and when the last root from it can end. */
export interface Login {
  id: string;
  iat: number;
  until: number;
}

export const isLogin = (value: unknown): value is Login =>
  isRecord(value) && typeof value.id === "string" && typeof value.iat === "number" && typeof value.until === "number";

interface Root {
  id: string;
  firstId: string | undefined;
  iss: string;
  iat: number;
  exp: number;
  login: Login | undefined;
}

/**
 * What a token's budgets, marks and approvals are kept under, and what a revocation's epoch is compared with. The roots
 * of one login have one origin, as have the renewals of one token, so that neither escapes anything.
 */
export function originOf({ id, firstId, iss, iat, exp, login }: Root): Login {
  if (!login) return { id: firstId ?? id, iat, until: exp };
  return { id: JSON.stringify([iss, login.id]), iat: Math.min(iat, login.iat), until: Math.max(exp, login.until) };
}
