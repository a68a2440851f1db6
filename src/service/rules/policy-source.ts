// The places that a policy comes from: a directory, a bundle's file or a bundle's URL.
import { existsSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { readLimited } from "../../core/base/download.js";
import { sha256 } from "../../core/base/encoding.js";
import { InputError, messageOf, withSubject } from "../../core/base/errors.js";
import { fileStamp, readText } from "../../core/base/files.js";
import { readVerifyingKeys } from "../../core/keys/parse-keys.js";
import { builtInBundle, type Bundle } from "../../core/policy/bundle.js";
import type { Config } from "../config/schema.js";
import { isUrl } from "../../core/runtime/config-types.js";
import { MAX_BUNDLE_BYTES, parseBundle } from "./bundle-file.js";
import { requireLoadable } from "./loadable.js";
import { hasEntries, readPolicyDir, stampOfPolicyDir } from "./source.js";

/** Files are polled, because a ConfigMap's symlink swap and a network file system send no events for those that change. */
const FILE_POLL_MS = 500;
const FETCH_TIMEOUT_MS = 30_000;

/** The policy's files at one moment. */
export interface Snapshot {
  /** Changes when they do. */
  stamp: string;
  load(): Promise<Bundle>;
  /** Called once the policy that `load` gave is accepted. */
  remember?(bundle: Bundle): void;
}

export interface PolicySource {
  /** Undefined if it never changes. */
  readonly pollMs: number | undefined;
  /** A look may catch it half written. */
  readonly isLocal: boolean;
  look(): Promise<Snapshot>;
  /** What to start with if the first look is rejected. */
  lastAccepted?(): Snapshot | undefined;
}

function writeWhole(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.part`, text, { mode: 0o600, flush: true });
  renameSync(`${path}.part`, path);
}

function directorySource(directory: string, config: Config): PolicySource {
  const hadRules = join(config.state_dir, "policy", "had-rules");
  const load = async (): Promise<Bundle> => {
    const files = await readPolicyDir(directory);
    if (files.size === 0 && !hasEntries(directory) && existsSync(hadRules))
      throw new InputError(
        `the policy directory ${directory} had rules and is now empty, as a mount that failed would be; to have no rules, leave a README or an empty site/ in it`,
      );
    // The compiler is loaded only by a server that has a policy of its own.
    return files.size === 0 ? builtInBundle() : (await import("./compile.js")).compileAndTest(files, config);
  };
  const remember = ({ site_files: site, replaced }: Bundle): void => {
    if (site.length + replaced.length === 0) rmSync(hadRules, { force: true });
    else if (!existsSync(hadRules)) writeWhole(hadRules, "");
  };
  return {
    pollMs: FILE_POLL_MS,
    isLocal: true,
    look: () => Promise.resolve({ stamp: stampOfPolicyDir(directory), load, remember }),
  };
}

/** The keys are read with each bundle, and a change to them is a change, so that a bundle can follow a new key. */
function bundleSnapshot(
  name: string,
  stamp: string,
  read: () => string,
  { policy_keys_file: keysFile }: Config,
): Snapshot {
  return {
    stamp: `${stamp} ${keysFile && fileStamp(keysFile)}`,
    load: async () => {
      const bundle = await parseBundle(name, read(), keysFile === undefined ? undefined : readVerifyingKeys(keysFile));
      requireLoadable(bundle);
      return bundle;
    },
  };
}

function fileSnapshot(path: string, config: Config): Snapshot {
  const read = (): string => {
    if (withSubject(path, () => statSync(path)).size > MAX_BUNDLE_BYTES)
      throw new InputError(`${path} is larger than ${MAX_BUNDLE_BYTES} bytes`);
    return readText(path);
  };
  return bundleSnapshot(path, fileStamp(path), read, config);
}

function urlSource(url: string, config: Config): PolicySource {
  // A query may hold a credential.
  const name = url.replace(/[?#].*/s, "");
  const kept = join(config.state_dir, "policy", `bundle-${sha256(name)}.json`);
  let latest: { text: string; digest: string; conditions: Record<string, string> } | undefined;

  const fetchLatest = async (): Promise<NonNullable<typeof latest>> => {
    const response = await fetch(url, {
      headers: latest?.conditions,
      redirect: "error",
      signal: AbortSignal.timeout(FETCH_TIMEOUT_MS),
    });
    if (response.status === 304 && latest) return latest;
    const text = await readLimited(response, MAX_BUNDLE_BYTES);
    const etag = response.headers.get("etag");
    // A date would not do: it cannot tell two bundles of one second apart, or an older one that was put back.
    return { text, digest: sha256(text), conditions: etag === null ? {} : { "if-none-match": etag } };
  };
  return {
    pollMs: 1000 * config.policy_poll_s,
    isLocal: false,
    async look() {
      try {
        latest = await fetchLatest();
        const { text, digest } = latest;
        return { ...bundleSnapshot(name, digest, () => text, config), remember: () => writeWhole(kept, text) };
      } catch (error) {
        const cause = `${name} cannot be fetched: ${messageOf(error)}`;
        return { stamp: cause, load: () => Promise.reject(new InputError(cause)) };
      }
    },
    lastAccepted: () => (existsSync(kept) ? fileSnapshot(kept, config) : undefined),
  };
}

export function policySource(config: Config): PolicySource {
  const { policy_dir: directory, policy_bundle: bundle } = config;
  if (directory !== undefined) return directorySource(directory, config);
  if (bundle === undefined)
    return {
      pollMs: undefined,
      isLocal: true,
      look: () => Promise.resolve({ stamp: "", load: () => Promise.resolve(builtInBundle()) }),
    };
  if (isUrl(bundle)) return urlSource(bundle, config);
  return { pollMs: FILE_POLL_MS, isLocal: true, look: () => Promise.resolve(fileSnapshot(bundle, config)) };
}
