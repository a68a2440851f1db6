import type { Reason } from "../api/types.js";
import { quote } from "../base/errors.js";
import { PROFILES } from "../grant/profile.js";
import type { Issuer } from "../keys/issuer.js";
import { keysNamed, type VerifyingKey } from "../keys/verifying-key.js";
import { verificationReason } from "./fault.js";
import type { Token } from "./token.js";

export function findGap(tokens: readonly Token[]): Reason | undefined {
  const hop = tokens.length === 0 ? 0 : tokens.findIndex(({ depth }, position) => depth > position);
  return hop < 0
    ? undefined
    : verificationReason(
        "chain_incomplete",
        hop,
        `The token at depth ${hop} is missing; send the whole chain, root first`,
      );
}

/** The keys that may have signed `token`, or why there is none. */
export function candidateKeys(
  { header }: Token,
  parent: Token | undefined,
  trusted: readonly VerifyingKey[],
): VerifyingKey[] | string {
  if (header.signedBy === "issuer") {
    const keys = keysNamed(trusted, header.kid);
    return keys.length > 0
      ? keys
      : `The issuer has no key ${quote(header.kid)}; sign with one of its keys, or add this one to them`;
  }
  if (!parent) return "A root must name one of its issuer's keys in kid; it cannot bring its own";
  if (typeof header.key === "string") return `The token's jwk cannot be used: ${header.key}`;
  return header.key.thumbprint === parent.holderKey
    ? [header.key]
    : "The token is not signed with the key that its parent is bound to; only the parent's holder can delegate";
}

export function whyUnsigned({ alg }: Token, { algorithms }: Issuer): string {
  if (algorithms.includes(alg))
    return "The token's signature does not verify; it was changed after signing, or signed with another key";
  return `The algorithm ${quote(alg)} is not accepted for this issuer; use one of ${algorithms.join(", ")}`;
}

export function findBrokenLink(
  tokens: readonly Token[],
  { iss, profile }: Pick<Issuer, "iss" | "profile">,
): Reason | undefined {
  const spliced = tokens.findIndex(({ parentId }, hop) => parentId !== tokens[hop - 1]?.id);
  if (spliced >= 0)
    return verificationReason(
      "par_hash_mismatch",
      spliced,
      "The token was not issued under the token before it; send it with its own parent",
    );
  const signerOf = ({ header }: Token, hop: number): string | undefined =>
    header.signedBy === "issuer" ? iss : tokens[hop - 1]?.holder;
  const misnamed = tokens.findIndex((token, hop) => token.iss !== signerOf(token, hop));
  if (misnamed >= 0)
    return verificationReason(
      "issuer_mismatch",
      misnamed,
      `The token's iss must be its signer, ${quote(signerOf(tokens[misnamed] as Token, misnamed))}`,
    );
  const altered = PROFILES[profile].bearer ? -1 : tokens.findIndex(({ sub }) => sub !== tokens[0]?.sub);
  return altered < 0
    ? undefined
    : verificationReason("principal_altered", altered, `The token's sub must be the root's, ${quote(tokens[0]?.sub)}`);
}
