import { LRUCache } from "lru-cache";
import type { VerifiedChain } from "./chain.js";

const MAX_BYTES = 48 << 20;

interface Entry {
  readonly key: string;
  readonly chain: VerifiedChain;
  readonly parent: Entry | undefined;
}

/** The end of a signature is as good a key as the whole token, and far cheaper to hash. A hit is then compared in full. */
const keyOf = (token: string): string => token.slice(-32);

/** Verified chains and their prefixes, bounded in bytes. */
export class ChainCache {
  readonly #entries = new LRUCache<string, Entry>({
    maxSize: MAX_BYTES,
    sizeCalculation: ({ chain }) => 4 * chain.last.text.length + 600,
  });

  /** The longest prefix of `texts` that is known, byte for byte, under the keys that its issuer has now. */
  longestPrefix(texts: readonly string[]): VerifiedChain | undefined {
    for (let length = texts.length; length > 0; length--) {
      const entry = this.#entries.get(keyOf(texts[length - 1] as string));
      if (entry?.chain.tokens.length !== length || !entry.chain.tokens.every(({ text }, hop) => text === texts[hop]))
        continue;
      if (entry.chain.trusted !== entry.chain.issuer.keys.current()) return undefined;
      this.#touch(entry.parent);
      return entry.chain;
    }
    return undefined;
  }

  /** `chains` are the successive prefixes of one chain, each one token longer. */
  add(chains: readonly VerifiedChain[]): void {
    const above = chains[0]?.tokens.at(-2);
    let parent = above && this.#entries.peek(keyOf(above.text));
    // An entry keeps its ancestors alive, so it may stay only while they are counted.
    if (above && parent?.chain.last !== above) return;
    for (const chain of chains) {
      parent = { key: keyOf(chain.last.text), chain, parent };
      this.#entries.set(parent.key, parent);
    }
    this.#touch(parent?.parent);
  }

  /** Ancestors are kept more recent than their descendants, so that they are evicted after them. */
  #touch(entry: Entry | undefined): void {
    for (let ancestor = entry; ancestor; ancestor = ancestor.parent) this.#entries.get(ancestor.key);
  }
}
