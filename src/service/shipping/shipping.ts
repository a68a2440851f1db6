import { messageOf } from "../../core/base/errors.js";
import type { Logger } from "../../core/runtime/logger.js";
import type { DecisionLog } from "../audit/decision-log.js";
import { FileLogReader } from "../audit/file-reader.js";
import { listLogFiles, logDirectory, type LogFile } from "../audit/format.js";
import type { Records } from "../audit/reader.js";
import type { StoreConfig } from "../state/config.js";
import { reachingPostgres } from "../state/store.js";
import type { SharedLog } from "./shared-log.js";
import { Shipper, type LogSource } from "./shipper.js";
import { Sink, type SinkTarget } from "./sink.js";

/** A search waits this long for its own worker's latest decisions, and a stop for all that is left. */
const SEARCH_FLUSH_MS = 1000;
const STOP_FLUSH_MS = 2000;
const SWEEP_MS = 30_000;

/** Where one worker's log goes besides its files, and where the API then reads it. */
export class Shipping {
  records: Records;
  readonly #source: LogSource;
  #toSink: Shipper | undefined;
  #toStore: Shipper | undefined;
  #closeStore: (() => void) | undefined;

  private constructor(
    private readonly stateDir: string,
    private readonly log: DecisionLog,
    isOwn: (file: LogFile) => boolean,
    private readonly logger: Logger,
  ) {
    const directory = logDirectory(stateDir);
    this.records = new FileLogReader([directory]);
    this.#source = { files: () => listLogFiles(directory).filter(isOwn), position: () => log.position };
  }

  /** A worker also ships the files of slots that a larger number of workers once had. */
  static async open(
    { state_dir: stateDir, store: url }: StoreConfig,
    sink: SinkTarget | undefined,
    log: DecisionLog,
    { slot, workers }: { slot: number; workers: number },
    logger: Logger,
  ): Promise<Shipping> {
    const shipping = new Shipping(stateDir, log, ({ worker }) => worker % workers === slot, logger);
    if (url !== undefined)
      await shipping.#shareThrough(await reachingPostgres((await import("./shared-log.js")).SharedLog.open(url)));
    shipping.sinkTo(sink);
    log.startRetention((file) => shipping.shippers.every((shipper) => shipper.has(file)));
    return shipping;
  }

  get shippers(): Shipper[] {
    return [this.#toSink, this.#toStore].filter((shipper) => shipper !== undefined);
  }

  /** A sink that gets another URL goes on where it was. */
  sinkTo(target: SinkTarget | undefined): void {
    if (!target) {
      this.#toSink?.stop();
      this.#toSink = undefined;
    } else if (this.#toSink) (this.#toSink.destination as Sink).target = target;
    else this.#toSink = new Shipper(new Sink(target, this.stateDir), this.#source, this.logger);
  }

  async close(): Promise<void> {
    await Promise.all(this.shippers.map((shipper) => shipper.flush(STOP_FLUSH_MS)));
    for (const shipper of this.shippers) shipper.stop();
    this.#closeStore?.();
  }

  async #shareThrough(shared: SharedLog): Promise<void> {
    const { SharedRecords } = await import("./shared-records.js");
    const shipper = new Shipper(shared, this.#source, this.logger);
    const sweep = (): void => {
      shared.sweep(this.log.limits.retention_days).catch((error: unknown) => {
        this.logger.warn({ cause: messageOf(error) }, "expired log files were not removed from the store");
      });
    };
    const timer = setInterval(sweep, SWEEP_MS).unref();
    sweep();
    this.log.recent = shared.recent;
    this.#toStore = shipper;
    this.records = new SharedRecords(shared, this.records, () => shipper.flush(SEARCH_FLUSH_MS));
    this.#closeStore = () => {
      clearInterval(timer);
      // A database that hangs must not hold up the stop.
      void shared.close();
    };
  }
}
