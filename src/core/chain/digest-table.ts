/** A SHA-256 in base64url. */
const DIGEST_LENGTH = 43;
const ENTRY_BYTES = 2 * DIGEST_LENGTH;
const BUCKET_BYTES = 2 * ENTRY_BYTES;

/**
 * Maps digests to digests, and may forget any. It is one buffer, since an LRU of as many strings, each used once or
 * twice, costs a fiftieth of a new chain in look-ups and garbage collection.
 */
export class DigestTable {
  readonly #bytes: Buffer;
  readonly #buckets: number;

  constructor(capacity: number) {
    this.#buckets = Math.ceil(capacity / 2);
    this.#bytes = Buffer.alloc(this.#buckets * BUCKET_BYTES);
  }

  get(key: string): string | undefined {
    const start = this.#bucketOf(key);
    const bucket = this.#bytes.toString("latin1", start, start + BUCKET_BYTES);
    const at = bucket.indexOf(key);
    return at % ENTRY_BYTES === 0 ? bucket.slice(at + DIGEST_LENGTH, at + ENTRY_BYTES) : undefined;
  }

  set(key: string, value: string): void {
    const first = this.#bucketOf(key);
    const second = first + ENTRY_BYTES;
    const free = [first, second].find((start) => this.#bytes[start] === 0);
    // By chance, so that keys which share a bucket cannot push each other out for ever.
    this.#bytes.write(key + value, free ?? (Math.random() < 0.5 ? first : second), ENTRY_BYTES, "latin1");
  }

  /** A digest's first characters are as good as any hash of it. */
  #bucketOf(key: string): number {
    let number = 0;
    for (let index = 0; index < 4; index++) number = number * 127 + key.charCodeAt(index);
    return (number % this.#buckets) * BUCKET_BYTES;
  }
}
