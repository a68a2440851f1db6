import type { Profile, Reason } from "../api/types.js";
import { InputError, quote } from "../base/errors.js";
import type { Issuer } from "../keys/issuer.js";
import { findSigner } from "../keys/verify-signature.js";
import { keysNamed, type VerifyingKey } from "../keys/verifying-key.js";
import type { VerifiedChain } from "./chain.js";
import { TokenFault, verificationReason } from "./fault.js";
import { candidateKeys, findBrokenLink, findGap, whyUnsigned } from "./links.js";
import { ChainMemory, digestOf } from "./memory.js";
import { apparentProfile, decodeToken, readToken, type Token } from "./token.js";

export interface Unverified {
  readonly refusal: Reason;
  readonly profile: Profile | undefined;
}

/** Checks form, completeness, signatures and links, in that order, each over all the tokens. */
export class ChainVerifier {
  constructor(
    private readonly issuers: ReadonlyMap<string, Issuer>,
    private readonly memory = new ChainMemory(),
  ) {}

  async verify(texts: readonly string[]): Promise<VerifiedChain | Unverified> {
    const recalled = this.memory.recall(texts);
    if (recalled?.tokens.length === texts.length && isStillTrusted(recalled, recalled.issuer.keys.current()))
      return recalled;

    const { issuer, tokens, refusal } = this.#parse(texts, recalled);
    const refused = (reason: Reason): Unverified => ({ refusal: reason, profile: issuer?.profile });
    const unreadable = refusal ?? findGap(tokens);
    if (unreadable) return refused(unreadable);
    if (!issuer) {
      const message = `The issuer ${quote(tokens[0]?.iss)} is not trusted; add it to issuers`;
      return refused(verificationReason("signature_invalid", 0, message));
    }

    if (issuer.keys.refresh && namesUnknownKey(tokens, issuer.keys.current())) await issuer.keys.refresh();
    // One look at the keys serves the whole chain, the recalled part included.
    const trusted = issuer.keys.current();
    const signers = recalled && isStillTrusted(recalled, trusted) ? [...recalled.signers] : [];
    const alreadyKept = signers.length;
    let seenBefore = alreadyKept;
    for (const token of tokens.slice(alreadyKept)) {
      const hop = signers.length;
      const keys = candidateKeys(token, tokens[hop - 1], trusted);
      if (typeof keys === "string") return refused(verificationReason("signature_invalid", hop, keys));
      const digest = digestOf(token);
      const remembered = issuer.algorithms.includes(token.alg)
        ? findKey(keys, this.memory.signerOf(digest), token)
        : undefined;
      const signer = remembered ?? (await findSigner(token, keys, issuer.algorithms));
      if (!signer) return refused(verificationReason("signature_invalid", hop, whyUnsigned(token, issuer)));
      if (!remembered) this.memory.rememberSigner(digest, signer.thumbprint);
      else if (seenBefore === hop) seenBefore++;
      signers.push(signer);
    }

    const broken = findBrokenLink(tokens, issuer);
    if (broken) return refused(broken);
    // A token is kept whole only once it comes back, so that chains that are used once cost no memory and evict nothing.
    for (let length = alreadyKept + 1; length <= seenBefore; length++)
      this.memory.keepVerified(verifiedChain(issuer, tokens.slice(0, length), signers.slice(0, length)));
    return verifiedChain(issuer, tokens, signers);
  }

  #parse(
    texts: readonly string[],
    known: VerifiedChain | undefined,
  ): { issuer?: Issuer; tokens: Token[]; refusal?: Reason } {
    const tokens = [...(known?.tokens ?? [])];
    let issuer = known?.issuer;
    try {
      for (const text of texts.slice(tokens.length)) {
        const decoded = decodeToken(text);
        if (tokens.length === 0) issuer = this.issuers.get(decoded.claims.iss as string);
        // With no issuer the chain is refused anyway, but a sound token of another profile should not be called malformed.
        tokens.push(readToken(decoded, issuer?.profile ?? apparentProfile(decoded)));
      }
      return { issuer, tokens };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const code = error instanceof TokenFault ? error.code : "malformed";
      return {
        issuer,
        tokens,
        refusal: verificationReason(code, tokens.length, `The token cannot be read: ${error.message}`),
      };
    }
  }
}

function verifiedChain(issuer: Issuer, tokens: Token[], signers: VerifyingKey[]): VerifiedChain {
  const chain = { profile: issuer.profile, issuer, root: tokens[0], last: tokens.at(-1), tokens, signers };
  return chain as unknown as VerifiedChain;
}

function findKey(
  keys: readonly VerifyingKey[],
  thumbprint: string | undefined,
  { alg }: Token,
): VerifyingKey | undefined {
  return keys.find((key) => key.thumbprint === thumbprint && key.algorithms.includes(alg));
}

/** Each key of the issuer's that signed a token is still among `trusted`, under the same name. */
function isStillTrusted({ tokens, signers }: VerifiedChain, trusted: readonly VerifyingKey[]): boolean {
  return tokens.every(
    (token, hop) =>
      token.header.signedBy === "holder" ||
      findKey(keysNamed(trusted, token.header.kid), signers[hop]?.thumbprint, token) !== undefined,
  );
}

function namesUnknownKey(tokens: readonly Token[], trusted: readonly VerifyingKey[]): boolean {
  return tokens.some(({ header }) => header.signedBy === "issuer" && keysNamed(trusted, header.kid).length === 0);
}
