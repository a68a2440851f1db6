import type { Profile } from "../api/types.js";
import type { ScopeSet } from "../grant/scope.js";

/** What a revocation can name of a token. */
export interface RevocableToken {
  iss: string;
  sub: string;
  jti: string;
  holder: string;
  holderKey: string | undefined;
  iat: number;
  /** A root from a login is as old as that login, whenever it was exchanged. */
  login?: { iat: number };
  exp: number;
  scopes: ScopeSet;
  status?: unknown;
}

export interface RevocableChain {
  profile: Profile;
  /** Root first. */
  tokens: readonly RevocableToken[];
  signers: readonly { thumbprint: string }[];
}
