import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Counter, Gauge, Registry } from "prom-client";
import type { PolicyStatus } from "../../core/api/types.js";
import { InputError, messageOf } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import { builtInBundle, revisionOf, type Bundle } from "../../core/policy/bundle.js";
import type { Config } from "../config/schema.js";
import type { Logger } from "../../core/runtime/logger.js";
import { policySource, type PolicySource, type Snapshot } from "./policy-source.js";

/** After a failure that was not the files' fault. */
const RETRY_MS = 5000;
const SETTLE_MS = 150;
/** A source that never changes may be replaced by one that does. */
const IDLE_MS = 500;

const sourceOf = (config: Config): unknown[] => [
  config.policy_dir,
  config.policy_bundle,
  config.policy_keys_file,
  config.time_zones,
];

/** Keeps the last good policy, and offers each good edit to the workers. */
export class PolicyWatcher {
  readonly registry = new Registry();
  bundle = builtInBundle();
  #source: PolicySource;
  #loadedAt = now();
  #error: PolicyStatus["error"];
  #stamp = "";
  #stopped = false;
  readonly #loads = new Counter({
    name: "hopgate_policy_loads_total",
    help: "Edits of the policy, by result",
    labelNames: ["result"],
    registers: [this.registry],
  });
  readonly #rejected = new Gauge({
    name: "hopgate_policy_rejected",
    help: "1 while the latest policy is rejected or cannot be fetched, and an older one is in force",
    registers: [this.registry],
  });
  readonly #info = new Gauge({
    name: "hopgate_policy_info",
    help: "The revision of the policy in force",
    labelNames: ["revision"],
    registers: [this.registry],
  });

  private constructor(
    private config: Config,
    private readonly logger: Logger,
  ) {
    this.#source = policySource(config);
  }

  static async open(config: Config, logger: Logger): Promise<PolicyWatcher> {
    const watcher = new PolicyWatcher(config, logger);
    const source = watcher.#source;
    const snapshot = await source.look();
    watcher.#stamp = snapshot.stamp;
    watcher.#loads.inc({ result: "rejected" }, 0);
    try {
      await watcher.#load(snapshot);
    } catch (error) {
      const refusal = new InputError(`the policy is rejected:\n${messageOf(error)}`);
      const earlier = source.lastAccepted?.();
      if (!earlier) throw refusal;
      await watcher.#load(earlier).catch((cause: unknown) => {
        throw new InputError(`${refusal.message}\n${messageOf(cause)}`);
      });
      watcher.#reject(error);
    }
    return watcher;
  }

  status(): PolicyStatus {
    return {
      revision: revisionOf(this.bundle),
      loaded_at: this.#loadedAt,
      site_files: this.bundle.site_files,
      replaced: this.bundle.replaced,
      error: this.#error,
    };
  }

  /** `inTurn` runs work while no configuration is being put in force. */
  async watch(install: (bundle: Bundle) => void, inTurn: (work: () => Promise<void>) => Promise<void>): Promise<void> {
    while (!this.#stopped) {
      const source = this.#source;
      for (
        let leftMs = source.pollMs ?? Infinity;
        leftMs > 0 && source === this.#source && !this.#stopped;
        leftMs -= IDLE_MS
      )
        await sleep(Math.min(leftMs, IDLE_MS), undefined, { ref: false });
      if (source !== this.#source || this.#stopped) continue;
      const snapshot = await source.look();
      if (snapshot.stamp === this.#stamp) continue;
      // An edit counts once two looks agree, so that a file that is being replaced is not taken as removed.
      if (source.isLocal) await sleep(SETTLE_MS, undefined, { ref: false });
      if (source.isLocal && (await source.look()).stamp !== snapshot.stamp) continue;
      await inTurn(async () => {
        if (source === this.#source && !this.#stopped) await this.#tryEdit(snapshot, install);
      });
      if (snapshot.stamp !== this.#stamp && source === this.#source) await sleep(RETRY_MS, undefined, { ref: false });
    }
  }

  /**
   * The policy for another configuration, and what makes that the one that is watched. It is loaded only if it comes from
   * elsewhere, so that a broken rule on disk keeps no token from being withdrawn.
   */
  async stage(config: Config): Promise<{ bundle: Bundle; commit: () => void }> {
    const source = policySource(config);
    const snapshot = isDeepStrictEqual(sourceOf(config), sourceOf(this.config)) ? undefined : await source.look();
    const bundle = snapshot ? await snapshot.load() : this.bundle;
    const commit = (): void => {
      this.config = config;
      this.#source = source;
      // An edit that was rejected may have been waiting for these settings.
      if (this.#error) this.#stamp = "rejected";
      if (!snapshot) return;
      this.#stamp = snapshot.stamp;
      this.#accept(snapshot, bundle);
    };
    return { bundle, commit };
  }

  stop(): void {
    this.#stopped = true;
  }

  async #tryEdit(snapshot: Snapshot, install: (bundle: Bundle) => void): Promise<void> {
    try {
      await this.#load(snapshot);
      this.#stamp = snapshot.stamp;
      install(this.bundle);
    } catch (error) {
      this.#reject(error);
      if (error instanceof InputError) this.#stamp = snapshot.stamp;
    }
  }

  #reject(error: unknown): void {
    this.#error = { at: now(), message: messageOf(error) };
    this.#loads.inc({ result: "rejected" });
    this.#rejected.set(1);
    this.logger.error(
      { cause: this.#error.message, revision: revisionOf(this.bundle) },
      "a policy edit is rejected; the last good policy stays in force",
    );
  }

  async #load(snapshot: Snapshot): Promise<void> {
    this.#accept(snapshot, await snapshot.load());
  }

  #accept(snapshot: Snapshot, bundle: Bundle): void {
    snapshot.remember?.(bundle);
    this.bundle = bundle;
    this.#loadedAt = now();
    this.#error = undefined;
    const revision = revisionOf(bundle);
    this.#loads.inc({ result: "accepted" });
    this.#rejected.set(0);
    this.#info.reset();
    this.#info.set({ revision }, 1);
    this.logger.info({ revision, site_files: bundle.site_files }, "policy loaded");
    if (bundle.replaced.length > 0)
      this.logger.warn({ revision, replaced: bundle.replaced }, "built-in policy files are replaced");
  }
}
