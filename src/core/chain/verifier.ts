import { LRUCache } from "lru-cache";
import type { Profile, Reason } from "../api/types.js";
import { sha256 } from "../base/encoding.js";
import { InputError, quote } from "../base/errors.js";
import { findSigner } from "../keys/verify-signature.js";
import { keysNamed } from "../keys/verifying-key.js";
import { ChainCache } from "./chain-cache.js";
import type { Issuer, VerifiedChain } from "./chain.js";
import { TokenFault, verificationReason } from "./fault.js";
import { candidateKeys, findBrokenLink, findGap, whyUnsigned } from "./links.js";
import { apparentProfile, decodeToken, readToken, type Token } from "./token.js";

/** Each takes about 150 bytes. */
const REMEMBERED_SIGNATURES = 60_000;

export interface Unverified {
  readonly refusal: Reason;
  readonly profile: Profile | undefined;
}

/** Checks form, completeness, signatures and links, in that order, each over all the tokens. */
export class ChainVerifier {
  readonly #cache = new ChainCache();
  /** The thumbprint of the key that verified each token, by a hash of all its bytes. */
  readonly #signatures = new LRUCache<string, string>({ max: REMEMBERED_SIGNATURES });

  constructor(private readonly issuers: ReadonlyMap<string, Issuer>) {}

  async verify(texts: readonly string[]): Promise<VerifiedChain | Unverified> {
    const known = this.#cache.longestPrefix(texts);
    if (known?.tokens.length === texts.length) return known;

    const { issuer, tokens, refusal } = this.#parse(texts, known);
    const refused = (reason: Reason): Unverified => ({ refusal: reason, profile: issuer?.profile });
    const unreadable = refusal ?? findGap(tokens);
    if (unreadable) return refused(unreadable);
    if (!issuer)
      return refused(
        verificationReason(
          "signature_invalid",
          0,
          `The issuer ${quote(tokens[0]?.iss)} is not trusted; add it to issuers`,
        ),
      );

    const signers = [...(known?.signers ?? [])];
    const first = signers.length;
    const before = issuer.keys.current();
    if (
      issuer.keys.refresh &&
      tokens.some(({ header }) => header.signedBy === "issuer" && keysNamed(before, header.kid).length === 0)
    )
      await issuer.keys.refresh();
    const trusted = issuer.keys.current();
    // The known prefix may rest on a key that has gone since the cache looked.
    if (known && known.trusted !== trusted) return this.verify(texts);
    let recurring = first;
    for (const token of tokens.slice(first)) {
      const hop = signers.length;
      const keys = candidateKeys(token, tokens[hop - 1], trusted);
      if (typeof keys === "string") return refused(verificationReason("signature_invalid", hop, keys));
      const digest = sha256(token.id + token.signature);
      const thumbprint = this.#signatures.get(digest);
      const remembered = keys.find(
        (key) =>
          key.thumbprint === thumbprint && key.algorithms.includes(token.alg) && issuer.algorithms.includes(token.alg),
      );
      const signer = remembered ?? (await findSigner(token, keys, issuer.algorithms));
      if (!signer) return refused(verificationReason("signature_invalid", hop, whyUnsigned(token, issuer)));
      if (!remembered) this.#signatures.set(digest, signer.thumbprint);
      else if (recurring === hop) recurring++;
      signers.push(signer);
    }

    const broken = findBrokenLink(tokens, issuer);
    if (broken) return refused(broken);
    const prefix = (length: number): VerifiedChain => {
      const chain = {
        profile: issuer.profile,
        issuer,
        root: tokens[0],
        last: tokens[length - 1],
        tokens: tokens.slice(0, length),
        signers: signers.slice(0, length),
        trusted,
        recurring,
      };
      return chain as unknown as VerifiedChain;
    };
    // A token is kept whole only once it comes back, so that chains that are used once cost no memory and evict nothing.
    if (recurring > first) this.#cache.add(tokens.slice(first, recurring).map((_, index) => prefix(first + index + 1)));
    return prefix(tokens.length);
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
