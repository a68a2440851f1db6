import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf } from "../../core/base/errors.js";
import type { Logger } from "../../core/runtime/logger.js";
import type { LogFile, Position } from "../audit/format.js";
import { blocksForward, type Block } from "../audit/lines.js";

const PAUSE_MS = 250;
const LONGEST_RETRY_MS = 5000;

/** Somewhere that the log is copied to. */
export interface Destination {
  readonly name: string;
  /** How much it takes at once. */
  readonly chunkBytes: number;
  /** How many bytes of each file it has. It is asked at the start, and after a failure. */
  received(files: readonly LogFile[]): Promise<Map<string, number>>;
  /** The block's bytes are overwritten once this has settled. */
  deliver(file: LogFile, block: Block): Promise<void>;
}

export interface LogSource {
  /** Those that this worker ships, each worker's oldest first. */
  files(): LogFile[];
  /** It is another object after each write. */
  position(): Position | undefined;
}

/** Copies the log from its files, in order and at least once, so that no request waits for it and no outage loses any. */
export class Shipper {
  /** Infinity for a file that is closed, and has all been delivered. */
  #offsets: Map<string, number> | undefined;
  #shippedTo: Position | undefined;
  #round: Promise<boolean> | undefined;
  #isFailing = false;
  #isStopped = false;
  /** A new one for each read would cause a full garbage collection every second. */
  readonly #buffer: Buffer;

  constructor(
    readonly destination: Destination,
    private readonly source: LogSource,
    private readonly logger: Logger,
  ) {
    this.#buffer = Buffer.allocUnsafeSlow(destination.chunkBytes);
    void this.#run();
  }

  has({ name }: LogFile): boolean {
    return this.#offsets?.get(name) === Infinity;
  }

  get unshippedBytes(): number {
    const sizeOf = ({ path }: LogFile): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    const behind = this.source.files().filter((file) => !this.has(file));
    return behind.reduce((sum, file) => sum + Math.max(0, sizeOf(file) - (this.#offsets?.get(file.name) ?? 0)), 0);
  }

  /** Ships what has been written so far, and gives up waiting after `limitMs`. */
  async flush(limitMs: number): Promise<void> {
    const flushed = Promise.resolve(this.#round).then(() => this.#ship());
    await Promise.race([flushed, sleep(limitMs, undefined, { ref: false })]);
  }

  stop(): void {
    this.#isStopped = true;
  }

  async #run(): Promise<void> {
    for (let pauseMs = PAUSE_MS; !this.#isStopped; await sleep(pauseMs, undefined, { ref: false }))
      pauseMs = (await this.#ship()) ? PAUSE_MS : Math.min(2 * pauseMs, LONGEST_RETRY_MS);
  }

  #ship(): Promise<boolean> {
    this.#round ??= this.#tryRound().finally(() => {
      this.#round = undefined;
    });
    return this.#round;
  }

  async #tryRound(): Promise<boolean> {
    const position = this.source.position();
    if (position && position === this.#shippedTo) return true;
    const about = { destination: this.destination.name };
    try {
      const files = this.source.files();
      const known = this.#offsets && !this.#isFailing ? this.#offsets : await this.destination.received(files);
      const offsets = new Map(files.map(({ name }) => [name, known.get(name) ?? 0]));
      this.#offsets = offsets;
      for (const file of files) if (!this.has(file)) await this.#shipFile(file, offsets);
      this.#shippedTo = position;
      if (this.#isFailing) this.logger.info(about, "the log is being shipped again");
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing && !this.#isStopped)
        this.logger.warn({ ...about, cause: messageOf(error) }, "the log cannot be shipped, and waits on disk");
      this.#isFailing = true;
    }
    return !this.#isFailing;
  }

  async #shipFile(file: LogFile, offsets: Map<string, number>): Promise<void> {
    const open = this.source.position();
    const end = open?.file === file.name ? open.size : Infinity;
    const blocks = blocksForward(file.path, { start: offsets.get(file.name), end, into: this.#buffer });
    try {
      for await (const block of blocks) {
        if (this.#isStopped) throw new Error("it has been stopped");
        await this.destination.deliver(file, block);
        offsets.set(file.name, block.offset + block.bytes.length);
      }
    } catch (error) {
      // An archive may take a closed file.
      if (codeOf(error) !== "ENOENT" || (error as { path?: string }).path !== file.path) throw error;
    }
    if (end === Infinity) offsets.set(file.name, Infinity);
  }
}
