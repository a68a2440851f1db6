import { messageOf, quote } from "../base/errors.js";
import { fileStamp } from "../base/files.js";
import { parseKeySet, readKeySet, type KeySet } from "./parse-keys.js";
import { NO_KEYS, RemoteKeys } from "./remote-keys.js";
import type { VerifyingKey } from "./verifying-key.js";

const LOGGED_CAUSES = 10;

export interface KeyLocation {
  jwks?: { keys: unknown[] };
  jwks_file?: string;
  jwks_uri?: string;
  jwks_refresh_s?: number;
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
  { jwks, jwks_file: file, jwks_uri: uri, jwks_refresh_s: refreshSeconds = 5 }: KeyLocation,
  logger: KeyLogger,
): Promise<KeySource> {
  if (file !== undefined) {
    const source = fileKeys(file, logger);
    // Read now, so that what is wrong with it is logged at the start.
    source.current();
    return source;
  }
  if (uri === undefined) return fixedKeys(usableKeys(parseKeySet(JSON.stringify(jwks)), "jwks", logger));
  return openPublishedKeys(uri, () => Promise.resolve(uri), refreshSeconds, logger);
}

interface SharedKeys {
  source: RemoteKeys;
  users: number;
  fetched?: Promise<void>;
}

/** For each service, by its logger. A new configuration takes over the old one's keys, so a reload outlasts their host's outage. */
const published = new WeakMap<KeyLogger, Map<string, SharedKeys>>();

/** `locate` gives the set's URL. `name` is for the log. */
export async function openPublishedKeys(
  name: string,
  locate: () => Promise<string>,
  refreshSeconds: number,
  logger: KeyLogger,
): Promise<KeySource> {
  const open = published.get(logger) ?? new Map<string, SharedKeys>();
  const id = `${refreshSeconds} ${name}`;
  const shared: SharedKeys = open.get(id) ?? {
    users: 0,
    source: new RemoteKeys(locate, 1000 * refreshSeconds, {
      read: (text) => usableKeys(withoutSecrets(parseKeySet(text)), name, logger),
      onFailure: (error) => logger.warn({ uri: name, cause: messageOf(error) }, "a jwks_uri cannot be read"),
    }),
  };
  published.set(logger, open.set(id, shared));
  const { source } = shared;
  shared.users++;
  shared.fetched ??= source.fetch();
  await shared.fetched;
  return {
    current: () => source.current(),
    refresh: () => source.refresh(),
    close() {
      if (--shared.users > 0) return;
      source.close();
      open.delete(id);
    },
  };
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
