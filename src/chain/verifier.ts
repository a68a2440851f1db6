import type { Profile, Reason } from "../api/types.js";
import { InputError, quote } from "../common/errors.js";
import { findSigner } from "../keys/verify-signature.js";
import { keysNamed } from "../keys/verifying-key.js";
import { ChainCache } from "./chain-cache.js";
import type { Issuer, VerifiedChain } from "./chain.js";
import { TokenFault, verificationReason } from "./fault.js";
import { candidateKeys, findBrokenLink, findGap, whyUnsigned } from "./links.js";
import { apparentProfile, decodeToken, readToken, type Token } from "./token.js";

export interface Unverified {
  readonly refusal: Reason;
  readonly profile: Profile | undefined;
}

/** Checks form, completeness, signatures and links, in that order, each over all the tokens. */
export class ChainVerifier {
  readonly #cache = new ChainCache();

  constructor(private readonly issuers: ReadonlyMap<string, Issuer>) {}

  async verify(texts: readonly string[]): Promise<VerifiedChain | Unverified> {
    const known = this.#cache.longestPrefix(texts);
    if (known?.tokens.length === texts.length) return known;

    const { issuer, tokens, refusal } = this.#parse(texts, known);
    const refused = (reason: Reason): Unverified => ({ refusal: reason, profile: issuer?.profile });
    const unreadable = refusal ?? findGap(tokens);
    if (unreadable) return refused(unreadable);
    if (!issuer) return refused(verificationReason("signature_invalid", 0, `The issuer ${quote(tokens[0]?.iss)} is not trusted; add it to issuers`));

    const signers = [...(known?.signers ?? [])];
    const first = signers.length;
    const before = issuer.keys.current();
    if (issuer.keys.refresh && tokens.some(({ header }) => header.signedBy === "issuer" && keysNamed(before, header.kid).length === 0)) await issuer.keys.refresh();
    const trusted = issuer.keys.current();
    // The known prefix may rest on a key that the refresh took away.
    if (known && trusted !== before) return this.verify(texts);
    for (const token of tokens.slice(first)) {
      const hop = signers.length;
      const keys = candidateKeys(token, tokens[hop - 1], trusted);
      const signer = typeof keys === "string" ? undefined : await findSigner(token, keys, issuer.algorithms);
      if (!signer) return refused(verificationReason("signature_invalid", hop, typeof keys === "string" ? keys : whyUnsigned(token, issuer)));
      signers.push(signer);
    }

    const broken = findBrokenLink(tokens, issuer);
    if (broken) return refused(broken);
    const { profile } = issuer;
    const prefixes = tokens.slice(first).map((last, index) => {
      const length = first + index + 1;
      return { profile, issuer, root: tokens[0], last, tokens: tokens.slice(0, length), signers: signers.slice(0, length) } as unknown as VerifiedChain;
    });
    this.#cache.add(prefixes, trusted);
    return prefixes.at(-1) as VerifiedChain;
  }

  #parse(texts: readonly string[], known: VerifiedChain | undefined): { issuer?: Issuer; tokens: Token[]; refusal?: Reason } {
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
      return { issuer, tokens, refusal: verificationReason(code, tokens.length, `The token cannot be read: ${error.message}`) };
    }
  }
}
