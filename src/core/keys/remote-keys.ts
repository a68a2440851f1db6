import { readLimited } from "../base/download.js";
import type { VerifyingKey } from "./verifying-key.js";

const TIMEOUT_MS = 2000;
const MAX_BYTES = 1 << 20;
/** After a failure. It doubles with each further one. */
const FIRST_RETRY_MS = 5000;
const LONGEST_RETRY_MS = 60_000;
/** How long the last good keys outlive a look that was due. */
const STALE_MS = 300_000;

export const NO_KEYS: readonly VerifyingKey[] = [];

interface Reader {
  read(text: string): readonly VerifyingKey[];
  onFailure(error: unknown): void;
}

/** A key set at a URL, which is asked for at intervals, and with its ETag. */
export class RemoteKeys {
  #keys = NO_KEYS;
  #last: { url: string; text: string; etag: string | null } | undefined;
  #fetchedAt = -Infinity;
  #askedAt = -Infinity;
  #failures = 0;
  #fetching: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(
    private readonly locate: () => Promise<string>,
    private readonly refreshMs: number,
    private readonly reader: Reader,
  ) {}

  current(): readonly VerifyingKey[] {
    return performance.now() - this.#fetchedAt < this.refreshMs + STALE_MS ? this.#keys : NO_KEYS;
  }

  /** Tokens with made-up key ids cannot make it fetch more than once a second, or thirty times in an interval. */
  async refresh(): Promise<void> {
    if (performance.now() - this.#askedAt < Math.max(1000, this.refreshMs / 30)) return this.#fetching;
    this.#askedAt = performance.now();
    return this.fetch();
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  fetch(): Promise<void> {
    this.#fetching ??= this.#download()
      .catch((error: unknown) => {
        this.#failures++;
        this.reader.onFailure(error);
      })
      .finally(() => {
        this.#fetching = undefined;
        this.#schedule();
      });
    return this.#fetching;
  }

  async #download(): Promise<void> {
    const url = await this.locate();
    // A date would not do: it cannot tell two sets of one second apart, or an older one that was put back.
    const etag = this.#last?.url === url ? this.#last.etag : null;
    const headers: Record<string, string> = etag === null ? {} : { "if-none-match": etag };
    const response = await fetch(url, { headers, redirect: "error", signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.status !== 304 || etag === null) {
      const text = await readLimited(response, MAX_BYTES);
      if (text !== this.#last?.text) this.#keys = this.reader.read(text);
      this.#last = { url, text, etag: response.headers.get("etag") };
    }
    this.#fetchedAt = performance.now();
    this.#failures = 0;
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    if (this.#isClosed) return;
    const retryMs = Math.min(Math.min(this.refreshMs, FIRST_RETRY_MS) * 2 ** (this.#failures - 1), LONGEST_RETRY_MS);
    this.#timer = setTimeout(() => void this.fetch(), this.#failures > 0 ? retryMs : this.refreshMs).unref();
  }
}
