import { download } from "../base/download.js";
import { messageOf, quote } from "../base/errors.js";
import { fileStamp } from "../base/files.js";
import { parseKeySet, readKeySet, type KeySet } from "./parse-keys.js";
import type { VerifyingKey } from "./verifying-key.js";

const REFRESH_MS = 5000;
const MISS_COOLDOWN_MS = 1000;
/** How long the last good keys outlive an unreachable `jwks_uri`. */
const STALE_MS = 300_000;
const LOGGED_CAUSES = 10;
const NO_KEYS: readonly VerifyingKey[] = [];

export interface KeyLocation {
  jwks?: { keys: unknown[] };
  jwks_file?: string;
  jwks_uri?: string;
}

export interface KeySource {
  /** The same array until the keys change. */
  current(): readonly VerifyingKey[];
  /** Looks for keys that were published since the last look. */
  refresh?(): Promise<void>;
  close?(): void;
}

export function hasKey(source: KeySource | undefined, thumbprint: string): boolean {
  return source?.current().some((key) => key.thumbprint === thumbprint) === true;
}

export interface KeyLogger {
  warn(details: object, message: string): void;
}

export async function openKeySource(
  { jwks, jwks_file: file, jwks_uri: uri }: KeyLocation,
  logger: KeyLogger,
): Promise<KeySource> {
  if (file !== undefined) {
    const source = fileKeys(file, logger);
    // Read now, so that what is wrong with it is logged at the start.
    source.current();
    return source;
  }
  if (uri === undefined) return fixedKeys(usableKeys(parseKeySet(JSON.stringify(jwks)), "jwks", logger));
  const source = new RemoteKeys(uri, logger);
  await source.fetch();
  return source;
}

function usableKeys({ keys, skipped }: KeySet, source: string, logger: KeyLogger): VerifyingKey[] {
  const details = { source, usable: keys.length, skipped: skipped.length, causes: skipped.slice(0, LOGGED_CAUSES) };
  if (keys.length === 0) logger.warn(details, "a key set has no key that can be used, so nothing verifies under it");
  else if (skipped.length > 0) logger.warn(details, "keys that cannot be used are skipped");
  return keys;
}

/** A secret that anyone can download proves nothing. */
function withoutSecrets({ keys, skipped }: KeySet): KeySet {
  const secrets = keys.filter(({ jwk }) => jwk.kty === "oct");
  return {
    keys: keys.filter(({ jwk }) => jwk.kty !== "oct"),
    skipped: [...skipped, ...secrets.map(({ kid }) => `key ${quote(kid)}: it is a published secret`)],
  };
}

function fixedKeys(keys: readonly VerifyingKey[]): KeySource {
  return { current: () => keys };
}

/** Looks at the file on every use, so that a removed key stops verifying with the next decision. */
function fileKeys(path: string, logger: KeyLogger): KeySource {
  let stamp: string | undefined;
  let keys = NO_KEYS;
  return {
    current() {
      const latest = fileStamp(path);
      if (latest === stamp) return keys;
      stamp = latest;
      try {
        keys = usableKeys(readKeySet(path), path, logger);
      } catch (error) {
        keys = NO_KEYS;
        logger.warn({ cause: messageOf(error) }, "a key file cannot be read, so nothing verifies under it");
      }
      return keys;
    },
  };
}

class RemoteKeys implements KeySource {
  #keys = NO_KEYS;
  #text: string | undefined;
  #fetchedAt = -Infinity;
  #askedAt = -Infinity;
  #fetching: Promise<void> | undefined;
  readonly #timer = setInterval(() => void this.fetch(), REFRESH_MS).unref();

  constructor(
    private readonly uri: string,
    private readonly logger: KeyLogger,
  ) {}

  current(): readonly VerifyingKey[] {
    return performance.now() - this.#fetchedAt < STALE_MS ? this.#keys : NO_KEYS;
  }

  /** Tokens with made-up key ids cannot make it fetch more than once a second. */
  async refresh(): Promise<void> {
    if (performance.now() - this.#askedAt < MISS_COOLDOWN_MS) return this.#fetching;
    this.#askedAt = performance.now();
    return this.fetch();
  }

  close(): void {
    clearInterval(this.#timer);
  }

  fetch(): Promise<void> {
    this.#fetching ??= download(this.uri, { maxBytes: 1 << 20, timeoutMs: 2000 })
      .then((text) => {
        if (text !== this.#text) this.#keys = usableKeys(withoutSecrets(parseKeySet(text)), this.uri, this.logger);
        this.#text = text;
        this.#fetchedAt = performance.now();
      })
      .catch((error: unknown) => {
        this.logger.warn({ uri: this.uri, cause: messageOf(error) }, "a jwks_uri cannot be read");
      })
      .finally(() => {
        this.#fetching = undefined;
      });
    return this.#fetching;
  }
}
