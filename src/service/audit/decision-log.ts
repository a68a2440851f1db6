import { rmSync, statSync } from "node:fs";
import { messageOf, Unavailable } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import type { Settings } from "../../core/policy/settings.js";
import type { Logger } from "../../core/runtime/logger.js";
import type { LogConfig } from "./config.js";
import { DiskReserve, isDiskFull } from "./disk-reserve.js";
import { listLogFiles, logDirectory, type EventRecord, type LogEvent, type LogFile, type Position } from "./format.js";
import { openLogKey } from "./log-key.js";
import { LogWriter, type NextFile } from "./log-writer.js";
import type { Masker } from "./mask.js";
import type { RecentDecisions } from "./recent-decisions.js";
import { addDecision, type Answer, type Entry } from "./record.js";
import { resumePoint } from "./resume.js";

const TICK_MS = 1000;
/** How often a checkpoint is also given to the service's own log, which is usually kept elsewhere. */
const ANNOUNCE_MS = 60_000;
const PRUNE_MS = 60_000;
const DAY_MS = 86_400_000;

/** True of one that is gone. */
function isOlderThan(days: number, { path }: LogFile): boolean {
  return Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) >= days * DAY_MS;
}

/** One worker's chain of log files. A decision is written and signed before it is answered, and synced within a second. */
export class DecisionLog {
  #writer: LogWriter | undefined;
  #isShipped: (file: LogFile) => boolean = () => false;
  /** Given by whatever indexes the log. */
  recent: RecentDecisions | undefined;
  /** How often a file has had to be given up. */
  interruptions = 0;
  /** Then only events are written, in the room that the reserve has given up. */
  #isDiskFull = false;
  #prunedAt = 0;
  #openedAt = 0;
  #announcedAt = Date.now();
  #announced = "";
  /** Events that have yet to be written. They have happened, so they wait for the log if it is down. */
  readonly #events: EventRecord[] = [];
  /** Settles when the records that were added in this turn have been written. */
  #batch: Promise<void> | undefined;
  readonly #timer = setInterval(() => {
    this.#guarded(() => {
      this.#tick();
    });
  }, TICK_MS).unref();

  private constructor(
    private readonly next: NextFile,
    public limits: LogConfig,
    private readonly reserve: DiskReserve,
    private readonly logger: Logger,
  ) {}

  static async open(
    stateDir: string,
    limits: LogConfig,
    worker: number,
    settings: Settings,
    logger: Logger,
  ): Promise<DecisionLog> {
    const directory = logDirectory(stateDir);
    const key = await openLogKey(stateDir);
    const reserve = new DiskReserve(stateDir, worker);
    const { events, ...point } = await resumePoint(directory, worker, key.verifying);
    const log = new DecisionLog({ directory, worker, settings, key, ...point }, limits, reserve, logger);
    if (reserve.isNearlyFull || !reserve.take()) log.#noteDiskFull();
    log.#startFile();
    for (const event of events) log.record(event);
    return log;
  }

  /** Retention removes nothing before this, and then only files of which everything that ships the log has all. */
  startRetention(isShipped: (file: LogFile) => boolean): void {
    this.#isShipped = isShipped;
    this.#guarded(() => this.#prune());
    // Shipping has yet to find out what was delivered, so the next tick looks again.
    this.#prunedAt = 0;
  }

  /** Throws unless a decision could be written now. */
  requireWritable(): LogWriter {
    if (this.#isDiskFull) throw new Unavailable("The decision log's disk is full");
    if (!this.#writer) throw new Unavailable("The decision log cannot be written");
    return this.#writer;
  }

  /** The end of what is written and signed in the file that is open, if one is. */
  get position(): Position | undefined {
    return this.#writer?.position;
  }

  async append(entry: Entry, { policy, masker }: { policy: { settings: Settings }; masker: Masker }): Promise<Answer> {
    if (policy.settings !== this.next.settings) this.#startFileUnder(policy.settings);
    const answer = addDecision(this.requireWritable(), entry, masker, this.recent);
    // The decisions that were judged together resume one after another before this runs, so they share one write.
    this.#batch ??= Promise.resolve().then(() => this.#writeBatch());
    await this.#batch;
    return answer;
  }

  record(event: LogEvent): void {
    this.#events.push({ ...event, time: now() });
    this.#guarded(() => {
      this.#writeEvents();
    });
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    const writer = this.#writer;
    this.#writer = undefined;
    if (writer) this.#announce(writer);
    await writer?.close();
  }

  #writeEvents(): void {
    const writer = this.#writer;
    if (!writer || this.#events.length === 0) return;
    for (const event of this.#events) {
      writer.add(JSON.stringify(event));
      if (event.type === "revocation") this.next.lastRevocation = event.revocation.id;
    }
    writer.commit();
    this.#events.length = 0;
  }

  /** Replay judges by the settings in a file's header, so no file holds decisions under two sets of them. */
  #startFileUnder(settings: Settings): void {
    const writer = this.requireWritable();
    this.#guarded(() => {
      if (writer.hasPending) writer.commit();
      this.next.settings = settings;
      this.#rotate(writer);
    });
  }

  #writeBatch(): void {
    this.#batch = undefined;
    const writer = this.requireWritable();
    if (writer.hasPending) this.#guarded(() => writer.commit());
    this.requireWritable();
    if (writer.size >= this.limits.max_file_mb * 2 ** 20) this.#guarded(() => this.#rotate(writer));
  }

  #tick(): void {
    const writer = this.#writer;
    if (!writer) {
      this.#startFile();
      this.#writeEvents();
      if (!this.#isDiskFull) this.logger.info("the decision log can be written again");
      return;
    }
    if (!writer.isIntact) throw new Error(`${writer.file.path} was removed, moved or changed by something else`);
    this.#watchDisk();
    if (this.#isDiskFull || Date.now() - this.#prunedAt > PRUNE_MS) this.#prune();
    const { retention_days: days } = this.limits;
    if (days !== undefined && Date.now() - this.#openedAt > Math.min(1, days) * DAY_MS) {
      // Retention removes whole files, so even a quiet one must end.
      this.#rotate(writer);
    } else {
      if (Date.now() - this.#announcedAt > ANNOUNCE_MS) this.#announce(writer);
      if (writer.isSynced) return;
      writer.sync().catch((error: unknown) => {
        if (writer === this.#writer) this.#abandon(error);
      });
    }
  }

  #watchDisk(): void {
    if (!this.#isDiskFull) {
      if (this.reserve.isNearlyFull) this.#noteDiskFull();
    } else if (this.reserve.take()) {
      this.#isDiskFull = false;
      this.logger.info("the decision log's disk has room again");
    }
  }

  #noteDiskFull(): void {
    if (!this.#isDiskFull)
      this.logger.error("the decision log's disk is full, so nothing is allowed; revoking still works");
    this.#isDiskFull = true;
    this.reserve.release();
  }

  #announce({ checkpoint }: LogWriter): void {
    if (checkpoint === this.#announced) return;
    this.#announced = checkpoint;
    this.#announcedAt = Date.now();
    this.logger.info({ checkpoint }, "decision log checkpoint");
  }

  #rotate(writer: LogWriter): void {
    this.#announce(writer);
    this.#leave(writer);
    this.#startFile();
    this.#prune();
  }

  #startFile(): void {
    this.#writer = new LogWriter(this.next);
    this.#openedAt = Date.now();
    this.next.number++;
  }

  #leave(writer: LogWriter): void {
    this.#writer = undefined;
    this.next.previous = writer.position;
    void writer.close();
  }

  /** A checkpoint says which files go before they do, so that their absence is not taken for tampering. */
  #prune(): void {
    const { retention_days: days } = this.limits;
    const writer = this.#writer;
    if (days === undefined || !writer) return;
    this.#prunedAt = Date.now();
    const files = listLogFiles(this.next.directory).filter(({ worker }) => worker === this.next.worker);
    const kept = files.find(
      (file) => file.name === writer.file.name || !isOlderThan(days, file) || !this.#isShipped(file),
    );
    const expired = files.filter(({ number }) => number < (kept?.number ?? 0));
    if (!kept || expired.length === 0) return;
    this.next.keptFrom = kept.number;
    writer.commit();
    this.#announce(writer);
    writer
      .sync()
      .then(() => {
        for (const { path } of expired) rmSync(path, { force: true });
      })
      .catch((error: unknown) => {
        this.logger.warn({ cause: messageOf(error) }, "expired log files were not removed");
      });
  }

  #guarded(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#abandon(error);
    }
  }

  /** What the file now holds is unknown, so nothing more goes into it. The next tick starts another. */
  #abandon(error: unknown): void {
    this.logger.error({ cause: messageOf(error) }, "the decision log cannot be written, so nothing is allowed");
    if (isDiskFull(error)) this.#noteDiskFull();
    if (!this.#writer) return;
    this.interruptions++;
    this.#leave(this.#writer);
  }
}
