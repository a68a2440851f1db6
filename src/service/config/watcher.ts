import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Gauge, Registry } from "prom-client";
import type { PolicyStatus } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import { InputError, messageOf } from "../../core/base/errors.js";
import { fileStamp } from "../../core/base/files.js";
import { now } from "../../core/base/time.js";
import { jcs } from "../../core/keys/jcs.js";
import type { Logger } from "../../core/runtime/logger.js";
import type { Config } from "./schema.js";
import { resolveSecrets } from "./secrets.js";

/** Files are polled, because a ConfigMap's symlink swap sends no event for them. */
const POLL_MS = 500;
const SETTLE_MS = 150;
/** What a rejected edit lacks may be a file that only it names. */
const RETRY_MS = 2000;

const FIXED = ["listen", "tls", "workers", "state_dir", "store"] as const;
/** These are read again by whatever uses them. */
const SELF_RELOADING = ["jwks", "jwks_file", "tls", "policy_keys_file"];

/** Where the configuration came from. */
export interface ConfigSource {
  path: string;
  load(): Config;
}

type Status = NonNullable<PolicyStatus["configuration"]>;

/** It covers the clients' token hashes, so a new token shows. The store's URL may hold a password that could be guessed. */
const digestOf = (config: Config): string => sha256(jcs({ ...config, store: config.store !== undefined }));

function filesNamedIn(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, member]: [string, unknown]) => {
    if (SELF_RELOADING.includes(name)) return [];
    return /_files?$/.test(name) ? [member].flat().filter((path) => typeof path === "string") : filesNamedIn(member);
  });
}

/** Keeps the last good configuration, and offers each good edit of it, or of a file that it names. */
export class ConfigWatcher {
  readonly registry = new Registry();
  /** As the service started, with its secrets resolved. */
  readonly config: Config;
  status: Status;
  #files: string[];
  #stamp: string;
  #isAsked = false;
  #isStopped = false;
  readonly #rejected = new Gauge({
    name: "hopgate_config_rejected",
    help: "1 while the configuration on disk is rejected, and an older one is in force",
    registers: [this.registry],
  });

  constructor(
    loaded: Config,
    private readonly source: ConfigSource | undefined,
    private readonly logger: Logger,
  ) {
    this.#files = filesNamedIn(loaded);
    this.#stamp = this.#look();
    this.config = resolveSecrets(loaded);
    this.status = { digest: digestOf(this.config), loaded_at: now() };
  }

  /** Reloads at the next look, whether or not a file seems to have changed. */
  ask(): void {
    this.#isAsked = true;
  }

  stop(): void {
    this.#isStopped = true;
  }

  /** `apply` puts a configuration in force everywhere, or rejects and changes nothing. */
  async watch(apply: (config: Config, digest: string) => Promise<void>): Promise<void> {
    const { source } = this;
    for (let triedAt = 0; source && !this.#isStopped; await sleep(POLL_MS, undefined, { ref: false })) {
      const stamp = this.#look();
      const isDue = this.status.error !== undefined && performance.now() - triedAt > RETRY_MS;
      if (stamp === this.#stamp && !this.#isAsked && !isDue) continue;
      // An edit counts once two looks agree, so that half of a file is not taken for the whole.
      await sleep(SETTLE_MS, undefined, { ref: false });
      if (this.#look() !== stamp || this.#isStopped) continue;
      this.#stamp = stamp;
      this.#isAsked = false;
      await this.#reload(source, apply).catch((error: unknown) => this.#reject(error));
      triedAt = performance.now();
    }
  }

  #look(): string {
    return this.source ? [this.source.path, ...this.#files].map(fileStamp).join() : "";
  }

  async #reload(source: ConfigSource, apply: Parameters<ConfigWatcher["watch"]>[0]): Promise<void> {
    const ownStamp = fileStamp(source.path);
    const loaded = source.load();
    // Each file is stamped before it is read, so that no change falls between the two.
    this.#files = filesNamedIn(loaded);
    this.#stamp = [ownStamp, ...this.#files.map(fileStamp)].join();
    const config = resolveSecrets(loaded);
    const changed = FIXED.filter((name) => !isDeepStrictEqual(config[name], this.config[name]));
    if (changed.length > 0) throw new InputError(`a change of ${changed.join(" and ")} needs a restart`);
    const digest = digestOf(config);
    await apply(config, digest);
    this.status = { digest, loaded_at: now() };
    this.#rejected.set(0);
    this.logger.info({ digest }, "configuration loaded");
  }

  #reject(error: unknown): void {
    const message = messageOf(error);
    this.#rejected.set(1);
    if (message === this.status.error?.message) return;
    this.status = { ...this.status, error: { at: now(), message } };
    this.logger.error({ cause: message }, "an edit of the configuration is rejected; the last good one stays in force");
  }
}
