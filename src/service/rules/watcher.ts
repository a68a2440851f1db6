import { setTimeout as sleep } from "node:timers/promises";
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

/** Keeps the last good policy, and offers each good edit to the workers. */
export class PolicyWatcher {
  readonly registry = new Registry();
  bundle = builtInBundle();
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
    private readonly source: PolicySource,
    private readonly logger: Logger,
  ) {}

  static async open(config: Config, logger: Logger): Promise<PolicyWatcher> {
    const source = policySource(config);
    const watcher = new PolicyWatcher(source, logger);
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

  async watch(install: (bundle: Bundle) => void): Promise<void> {
    const { pollMs, isLocal } = this.source;
    while (pollMs !== undefined && !this.#stopped) {
      await sleep(pollMs, undefined, { ref: false });
      const snapshot = await this.source.look();
      if (snapshot.stamp === this.#stamp || this.#stopped) continue;
      // An edit counts once two looks agree, so that a file that is being replaced is not taken as removed.
      if (isLocal) await sleep(SETTLE_MS, undefined, { ref: false });
      if (!isLocal || (await this.source.look()).stamp === snapshot.stamp) await this.#tryEdit(snapshot, install);
    }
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
      else await sleep(RETRY_MS, undefined, { ref: false });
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
    const bundle = await snapshot.load();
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
