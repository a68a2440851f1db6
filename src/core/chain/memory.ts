import { LRUCache } from "lru-cache";
import { sha256 } from "../base/encoding.js";
import type { VerifiedChain } from "./chain.js";
import { DigestTable } from "./digest-table.js";
import { tailOf, type Token } from "./token.js";

const MAX_KEPT_BYTES = 64 << 20;
/** Each takes 86 bytes. */
const REMEMBERED_SIGNATURES = 80_000;

interface Entry {
  readonly token: Token;
  /** The chain that ends in this token, if this process verified it. */
  readonly verified: VerifiedChain | undefined;
  readonly parent: Entry | undefined;
  /** By name, each with the owner that worked it out. */
  readonly derived: Map<string, { owner: object; value: unknown }>;
}

/** Stands for a token's every byte, its signature included. */
export const digestOf = ({ id, signature }: Token): string => sha256(id + signature);

function sizeOf({ token, derived }: Entry): number {
  const values = [...derived.values()].map(({ value }) => value);
  return 4 * (token.text.length + JSON.stringify(values).length) + 900;
}

/**
 * All that is remembered about chains between requests, and why each stays true:
 *
 * - That a key verified a token's bytes is true for ever. Whether that key is still trusted is not remembered: the
 *   verifier looks at the issuer's keys for every request.
 * - A token's id is the hash of bytes that hold its parent's id, so it stands for the whole chain up to there. What is
 *   derived from those bytes alone holds until its owner, such as a policy with its settings, is replaced.
 *
 * The time, revocations, totals, files and decisions are never remembered.
 */
export class ChainMemory {
  readonly #signers = new DigestTable(REMEMBERED_SIGNATURES);
  readonly #kept = new LRUCache<string, Entry>({ maxSize: MAX_KEPT_BYTES, sizeCalculation: sizeOf });

  /** The thumbprint of the key that verified the token with this digest before. */
  signerOf(digest: string): string | undefined {
    return this.#signers.get(digest);
  }

  rememberSigner(digest: string, thumbprint: string): void {
    this.#signers.set(digest, thumbprint);
  }

  /** The longest prefix of `texts` that was verified and kept, byte for byte. */
  recall(texts: readonly string[]): VerifiedChain | undefined {
    for (let length = texts.length; length > 0; length--) {
      const entry = this.#kept.get(tailOf(texts[length - 1] as string));
      const tokens = entry?.verified?.tokens;
      if (tokens?.length !== length || !tokens.every(({ text }, hop) => text === texts[hop])) continue;
      this.#touch(entry?.parent);
      return entry?.verified;
    }
    return undefined;
  }

  /** Keeps the last token of a chain whose other tokens are kept already. */
  keepVerified(chain: VerifiedChain): void {
    const above = chain.tokens.at(-2);
    const parent = above && this.#kept.peek(above.tail);
    // An entry keeps its ancestors alive, so it may stay only while they are counted.
    if (parent?.token !== above) return;
    this.#keep({ token: chain.last, verified: chain, parent, derived: new Map() });
  }

  /** For tokens that a log vouches for. They are never recalled as verified. */
  keepUnverified(tokens: readonly Token[]): void {
    for (const token of tokens)
      if (!this.#entryOf(token)) this.#keep({ token, verified: undefined, parent: undefined, derived: new Map() });
  }

  /** What `compute` gives for the chain that ends in `token`. It is remembered if that token is kept. */
  derive<T>(token: Token, name: string, owner: object, compute: () => T): T {
    if (!this.#kept.has(token.tail)) return compute();
    const known = this.#entryOf(token)?.derived.get(name);
    if (known?.owner === owner) return known.value as T;
    const value = compute();
    const entry = this.#entryOf(token);
    if (entry) {
      entry.derived.set(name, { owner, value });
      // The cache measures an entry only when it is added.
      this.#kept.delete(entry.token.tail);
      this.#keep(entry);
    }
    return value;
  }

  #entryOf(token: Token): Entry | undefined {
    const entry = this.#kept.peek(token.tail);
    return entry?.token.id === token.id ? entry : undefined;
  }

  #keep(entry: Entry): void {
    this.#kept.set(entry.token.tail, entry);
    this.#touch(entry.parent);
  }

  /** Ancestors are kept more recent than their descendants, so that they are evicted after them. */
  #touch(entry: Entry | undefined): void {
    for (let ancestor = entry; ancestor; ancestor = ancestor.parent) this.#kept.get(ancestor.token.tail);
  }
}
