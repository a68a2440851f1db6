import { setTimeout as sleep } from "node:timers/promises";
import { Counter, Gauge, Registry } from "prom-client";
import type { PolicyStatus } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import { InputError, messageOf, Unavailable } from "../../core/base/errors.js";
import { fileStamp } from "../../core/base/files.js";
import { now } from "../../core/base/time.js";
import { builtInBundle, revisionOf, type Bundle } from "../../core/policy/bundle.js";
import type { Config } from "../config/schema.js";
import type { Logger } from "../runtime/logger.js";
import { readPolicyDir } from "./source.js";

/** Polling, because a ConfigMap's symlink swap and a network file system send no events for the files that change. */
const POLL_MS = 200;
/** After a failure that was not the files' fault. */
const RETRY_MS = 5000;

/** The policy's files at one moment. */
interface Snapshot {
  stamp: string;
  load(): Promise<Bundle>;
}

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
    help: "1 while the policy on disk is rejected and an older one is in force",
    registers: [this.registry],
  });
  readonly #info = new Gauge({
    name: "hopgate_policy_info",
    help: "The revision of the policy in force",
    labelNames: ["revision"],
    registers: [this.registry],
  });

  private constructor(
    private readonly config: Config,
    private readonly logger: Logger,
  ) {}

  static async open(config: Config, logger: Logger): Promise<PolicyWatcher> {
    const watcher = new PolicyWatcher(config, logger);
    const snapshot = await watcher.#snapshot();
    watcher.#stamp = snapshot.stamp;
    watcher.#loads.inc({ result: "rejected" }, 0);
    try {
      watcher.#accept(await snapshot.load());
    } catch (error) {
      throw new InputError(`the policy is rejected:\n${messageOf(error)}`);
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
    if (this.config.policy_dir === undefined && this.config.policy_bundle === undefined) return;
    for (let last = this.#stamp; !this.#stopped; await sleep(POLL_MS, undefined, { ref: false })) {
      const snapshot = await this.#snapshot();
      // An edit counts once two looks agree, so that a file that is being replaced is not taken as removed.
      if (snapshot.stamp !== this.#stamp && snapshot.stamp === last) await this.#tryEdit(snapshot, install);
      last = snapshot.stamp;
    }
  }

  stop(): void {
    this.#stopped = true;
  }

  async #tryEdit(snapshot: Snapshot, install: (bundle: Bundle) => void): Promise<void> {
    try {
      this.#accept(await snapshot.load());
      this.#stamp = snapshot.stamp;
      install(this.bundle);
    } catch (error) {
      this.#error = { at: now(), message: messageOf(error) };
      this.#loads.inc({ result: "rejected" });
      this.#rejected.set(1);
      this.logger.error(
        { cause: this.#error.message, revision: revisionOf(this.bundle) },
        "a policy edit is rejected; the last good policy stays in force",
      );
      if (error instanceof Unavailable) await sleep(RETRY_MS, undefined, { ref: false });
      else this.#stamp = snapshot.stamp;
    }
  }

  #accept(bundle: Bundle): void {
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

  /** The compiler is loaded only by a server that has a policy of its own. */
  async #snapshot(): Promise<Snapshot> {
    const { policy_dir: directory, policy_bundle: file } = this.config;
    const compiler = (): Promise<typeof import("./compile.js")> => import("./compile.js");
    if (file !== undefined) return { stamp: fileStamp(file), load: async () => (await compiler()).loadBundle(file) };
    if (directory === undefined) return { stamp: "", load: () => Promise.resolve(this.bundle) };
    try {
      const files = await readPolicyDir(directory);
      return {
        stamp: sha256(JSON.stringify([...files])),
        load: async () => (await compiler()).compileAndTest(files, this.config),
      };
    } catch (error) {
      return { stamp: messageOf(error), load: () => Promise.reject(new InputError(messageOf(error))) };
    }
  }
}
