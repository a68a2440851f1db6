import { toChain } from "../../core/chain/chain.js";
import { candidateKeys, findBrokenLink, findGap } from "../../core/chain/links.js";
import { ChainMemory, digestOf } from "../../core/chain/memory.js";
import { PROFILES } from "../../core/grant/profile.js";
import { findSigner } from "../../core/keys/verify-signature.js";
import { toVerifyingKey, type VerifyingKey } from "../../core/keys/verifying-key.js";
import { builtInBundle } from "../../core/policy/bundle.js";
import { Engine } from "../../core/policy/engine.js";
import { HopJudge } from "../../core/policy/hops.js";
import { NO_SETTINGS } from "../../core/policy/settings.js";
import type { LoggedToken } from "./reader.js";

export interface TokenCheck {
  /** A signature or a link that does not hold. */
  fault?: string;
  /** A signed derivation that does not hold. A decision on such a chain must have been a denial. */
  underivable?: string;
}

/** Checks logged chains again, with the issuers' public keys as the log has them. */
export class TokenChecker {
  /** The issuers' keys that were met, by thumbprint, each with its issuer. */
  readonly issuerKeys = new Map<string, string>();
  /** The ids of tokens whose signature no public key can check: those signed with a shared secret, and bearer tokens, which are logged without it. */
  readonly unchecked: string[] = [];
  readonly #memory = new ChainMemory();
  readonly #hops = new HopJudge(new Engine(new WebAssembly.Module(builtInBundle().wasm), NO_SETTINGS), this.#memory);

  async check(logged: LoggedToken[]): Promise<TokenCheck> {
    const chain = toChain(
      logged.map(({ token }) => token),
      logged[0]?.record.profile ?? "intersect-v1",
    );
    const broken =
      findGap(chain.tokens) ?? findBrokenLink(chain.tokens, { iss: chain.root.iss, profile: chain.profile });
    if (broken) return { fault: `token ${broken.hop}: ${broken.message}` };
    for (const [hop, { token, record }] of logged.entries()) {
      const digest = digestOf(token);
      if (this.#memory.signerOf(digest) !== undefined) continue;
      let signer: VerifyingKey | undefined;
      if (PROFILES[chain.profile].bearer || token.alg === "HS256") this.unchecked.push(token.id);
      else {
        const issuers: VerifyingKey[] =
          record.key && token.header.signedBy === "issuer"
            ? [toVerifyingKey({ ...record.key, kid: token.header.kid })]
            : [];
        for (const { thumbprint } of issuers) this.issuerKeys.set(thumbprint, chain.root.iss);
        const keys = candidateKeys(token, chain.tokens[hop - 1], issuers);
        signer = typeof keys === "string" ? undefined : await findSigner(token, keys, [token.alg]);
        if (!signer) return { fault: `token ${hop}: its signature does not verify` };
      }
      this.#memory.rememberSigner(digest, signer?.thumbprint ?? token.id);
    }
    this.#memory.keepUnverified(chain.tokens.slice(0, -1));
    const reason = this.#hops.judge(chain).reasons.find(({ gate }) => gate === "intersection");
    return { underivable: reason && `token ${reason.hop}: ${reason.message}` };
  }
}
