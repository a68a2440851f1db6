import cluster from "node:cluster";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Counter } from "prom-client";
import { InputError, messageOf } from "../../core/base/errors.js";
import type { Assignment } from "../decide/service.js";
import type { ClusterStatus } from "../http/routes.js";
import type { Logger } from "../../core/runtime/logger.js";
import { connect } from "./channel.js";
import { watchPulse } from "./watchdog.js";
import type { Primary } from "./worker-process.js";
import type { Worker } from "./worker.js";

/** Between attempts to replace a worker that cannot start. */
const RETRY_MS = 500;
const KILL_AFTER_MS = 15_000;
const LONGEST_START_MS = 120_000;

/** Runs workers as processes that share one port, and replaces any that dies or is stuck. */
export class WorkerPool {
  /** By slot; undefined until the slot's process is listening. */
  readonly workers: (Worker | undefined)[];
  #stopping = false;

  constructor(
    count: number,
    private readonly assign: (slot: number) => Assignment,
    private readonly status: ClusterStatus,
    /** Runs work while no edit is being put in force. */
    private readonly inTurn: (work: () => Promise<void>) => Promise<void>,
    private readonly replaced: Counter,
    private readonly logger: Logger,
  ) {
    this.workers = Array.from({ length: count }, () => undefined);
    cluster.setupPrimary({
      exec: fileURLToPath(new URL("worker-process.js", import.meta.url)),
      args: [],
      serialization: "advanced",
    });
  }

  /** Resolves with the service's URL once every worker listens. */
  async start(): Promise<string> {
    try {
      return (await Promise.all(this.workers.map((_, slot) => this.#fork(slot))))[0] as string;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    const children = Object.values(cluster.workers ?? {}).flatMap((child) =>
      child && !child.isDead() ? [child.process] : [],
    );
    const impatient = setTimeout(() => {
      for (const child of children) child.kill("SIGKILL");
    }, KILL_AFTER_MS);
    await Promise.all(children.filter((child) => child.kill("SIGTERM")).map((child) => once(child, "exit")));
    clearTimeout(impatient);
  }

  #fork(slot: number): Promise<string> {
    return new Promise((resolve, reject) => {
      const child = cluster.fork();
      let given: Assignment | undefined;
      /** One that waits for a mount may not die for a long time, so its slot is given away at once. */
      const abandon = (cause: object, what: string): void => {
        clearTimeout(slowStart);
        child.process.kill("SIGKILL");
        reject(new InputError(`a worker ${what} as it started (${JSON.stringify(cause)})`));
        if (this.workers[slot] !== worker) return;
        this.workers[slot] = undefined;
        if (this.#stopping) return;
        this.replaced.inc();
        this.logger.error({ slot, ...cause }, `a worker ${what}, and is being replaced`);
        this.#replace(slot);
      };
      const slowStart = setTimeout(abandon, LONGEST_START_MS, {}, "was stuck").unref();
      const worker: Worker = connect<Worker, Primary>(child, {
        ...this.status,
        assignment: () => {
          given = this.assign(slot);
          return Promise.resolve(given);
        },
        started: async (url) => {
          await this.inTurn(async () => {
            // An edit may have been accepted while it was starting.
            const { config, bundle } = this.assign(slot);
            if (config !== given?.config) await worker.stage(config, bundle).then(() => worker.settle(true));
            else if (bundle !== given.bundle) await worker.install(bundle);
            if (!child.isDead()) this.workers[slot] = worker;
          });
          clearTimeout(slowStart);
          child.on(
            "exit",
            watchPulse(
              () => worker.pulse(),
              () => abandon({}, "was stuck"),
            ),
          );
          resolve(url);
        },
        failed: (cause) => {
          reject(new InputError(cause));
          return Promise.resolve();
        },
      });
      child.on("error", () => undefined).on("exit", (code, signal) => abandon({ code, signal }, "died"));
    });
  }

  #replace(slot: number): void {
    if (this.#stopping) return;
    this.#fork(slot).catch((error: unknown) => {
      if (!this.#stopping) this.logger.error({ slot, cause: messageOf(error) }, "a worker cannot start; trying again");
      setTimeout(() => {
        this.#replace(slot);
      }, RETRY_MS).unref();
    });
  }
}
