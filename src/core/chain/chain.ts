import type { Profile, Reason } from "../api/types.js";
import { InputError, withSubject } from "../base/errors.js";
import { isoTime } from "../base/time.js";
import type { Issuer } from "../keys/issuer.js";
import type { VerifyingKey } from "../keys/verifying-key.js";
import { verificationReason } from "./fault.js";
import { apparentProfile, decodeToken, readToken, type Token } from "./token.js";

export interface Chain {
  readonly profile: Profile;
  /** Root first, and never empty. */
  readonly tokens: readonly Token[];
  readonly root: Token;
  readonly last: Token;
}

declare const verified: unique symbol;

/** Only ChainVerifier makes one. Its signatures and links hold; whether it is in date is asked each time. */
export interface VerifiedChain extends Chain {
  readonly [verified]: true;
  readonly issuer: Issuer;
  /** The key that signed each token. */
  readonly signers: readonly VerifyingKey[];
}

export function toChain(tokens: readonly Token[], profile: Profile): Chain {
  const root = tokens[0];
  const last = tokens.at(-1);
  if (!root || !last) throw new InputError("the chain is empty");
  return { profile, tokens, root, last };
}

/** For a chain that is the caller's own, or that a log already vouches for. Without `profile`, it goes by the root's claims. */
export function parseWithoutVerifying(texts: readonly string[], profile?: Profile): Chain {
  const decoded = texts.map((text, hop) => withSubject(`token ${hop}`, () => decodeToken(text)));
  const chosen = profile ?? (decoded[0] ? apparentProfile(decoded[0]) : "intersect-v1");
  return toChain(
    decoded.map((token, hop) => withSubject(`token ${hop}`, () => readToken(token, chosen))),
    chosen,
  );
}

/** Names a chain and every renewal of it. */
export function lineageOf(texts: readonly string[]): string {
  return parseWithoutVerifying(texts)
    .tokens.map(({ id, firstId }) => firstId ?? id)
    .join();
}

/** The last step of verification, and the only one that cannot be cached. */
export function findOutOfDate({ tokens }: Chain, now: number, toleranceS: number): Reason | undefined {
  // Whole seconds, as a revocation's epoch is: no token is acceptable now and yet after an epoch taken now.
  const latestStart = Math.floor(now) + toleranceS;
  for (const [hop, { iat, nbf = iat, exp }] of tokens.entries()) {
    if (now >= exp)
      return verificationReason("expired", hop, `The token expired at ${isoTime(exp)}; ask for a new grant`);
    const start = Math.max(iat, nbf);
    if (start > latestStart)
      return verificationReason(
        "expired",
        hop,
        `The token is not valid until ${isoTime(start)}; wait, or check its signer's clock`,
      );
  }
  return undefined;
}
