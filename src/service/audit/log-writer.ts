import { randomBytes } from "node:crypto";
import { close, fdatasync, fstatSync, ftruncateSync, mkdirSync, openSync, rmSync, statSync, writeSync } from "node:fs";
import { promisify } from "node:util";
import { sha256 } from "../../core/base/encoding.js";
import { now } from "../../core/base/time.js";
import type { Settings } from "../../core/policy/settings.js";
import {
  CHECKPOINT_TYPE,
  HASH_SUFFIX_LENGTH,
  LOG_VERSION,
  logFile,
  type Checkpoint,
  type HeaderRecord,
  type LogFile,
  type Position,
} from "./format.js";
import type { LogKey } from "./log-key.js";

const BUFFER_BYTES = 512 << 10;

export interface NextFile {
  directory: string;
  worker: number;
  number: number;
  previous: Position | null;
  keptFrom: number;
  lastRevocation: string | undefined;
  settings: Settings;
  key: LogKey;
}

/** Appends hash-chained records to one new file. After a failed write it must not be used again. */
export class LogWriter {
  readonly file: LogFile;
  /** Where the record of each token in this file starts. */
  readonly tokenOffsets = new Map<string, number>();
  /** As far as has been written. */
  position: Position;
  /** The last checkpoint, which signs all of that. */
  checkpoint = "";
  /** Where the next record will start. */
  size = 0;
  #hash: string;
  #buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
  #pendingLength = 0;
  #syncedSize = 0;
  #syncing = Promise.resolve();
  readonly #fd: number;

  /** Each checkpoint takes `keptFrom` and `lastRevocation` from `next` as they are then. */
  constructor(private readonly next: Readonly<NextFile>) {
    const { directory, worker, number, previous, settings } = next;
    // The random part keeps decision ids apart across replicas, and two processes out of each other's file.
    this.file = logFile(
      directory,
      `${worker}-${String(number).padStart(6, "0")}-${randomBytes(4).toString("hex")}`,
    ) as LogFile;
    this.#hash = previous?.hash ?? "";
    this.position = { file: this.file.name, size: 0, hash: this.#hash };
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    this.#fd = openSync(this.file.path, "ax", 0o600);
    try {
      this.add(
        JSON.stringify({
          type: "header",
          v: LOG_VERSION,
          file: this.file.name,
          time: now(),
          previous,
          settings,
        } satisfies HeaderRecord),
      );
      this.commit();
    } catch (error) {
      void this.close();
      rmSync(this.file.path, { force: true });
      throw error;
    }
  }

  /** Chains a record, given as JSON. It is in the file after the next `commit`. */
  add(json: string): void {
    // UTF-8 takes three bytes for a code unit at most. Only a record that may not fit is worth measuring.
    if (this.#pendingLength + 3 * json.length + HASH_SUFFIX_LENGTH > this.#buffer.length)
      this.#makeRoom(Buffer.byteLength(json) + HASH_SUFFIX_LENGTH);
    const buffer = this.#buffer;
    const start = this.#pendingLength;
    // The hash covers the hash before it, so that goes in first, and the record then moves down over it.
    const lead = buffer.write(this.#hash, start, "latin1");
    const length = buffer.write(json, start + lead) - "}".length;
    this.#hash = sha256(buffer.subarray(start, start + lead + length));
    buffer.copyWithin(start, start + lead, start + lead + length);
    const total = length + buffer.write(`,"hash":"${this.#hash}"}\n`, start + length, "latin1");
    this.#pendingLength += total;
    this.size += total;
  }

  #makeRoom(length: number): void {
    if (this.#pendingLength + length <= this.#buffer.length) return;
    const larger = Buffer.allocUnsafeSlow(2 * this.#pendingLength + length);
    this.#buffer.copy(larger, 0, 0, this.#pendingLength);
    this.#buffer = larger;
  }

  get hasPending(): boolean {
    return this.#pendingLength > 0;
  }

  /** Writes the records that were added and a checkpoint that signs them, in one call, so that none is ever left unsigned. */
  commit(): void {
    const { key, keptFrom, lastRevocation } = this.next;
    const checkpoint = key.sign(CHECKPOINT_TYPE, {
      file: this.file.name,
      size: this.size,
      hash: this.#hash,
      iat: Math.floor(now()),
      kept_from: keptFrom,
      last_revocation: lastRevocation,
    } satisfies Checkpoint);
    this.add(`{"type":"checkpoint","jws":"${checkpoint}"}`);
    this.#write();
    this.checkpoint = checkpoint;
    this.position = { file: this.file.name, size: this.size, hash: this.#hash };
  }

  #write(): void {
    const buffer = this.#buffer;
    const length = this.#pendingLength;
    this.#pendingLength = 0;
    if (buffer.length > BUFFER_BYTES) this.#buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
    let written = 0;
    try {
      while (written < length) written += writeSync(this.#fd, buffer, written, length - written);
    } catch (error) {
      // A full disk takes the start of a batch without its checkpoint.
      if (written > 0) ftruncateSync(this.#fd, this.position.size);
      throw error;
    }
  }

  /** Writes to a file that was deleted, moved or cut short succeed, and are lost or misplaced. */
  get isIntact(): boolean {
    const { ino, size } = fstatSync(this.#fd);
    return ino === statSync(this.file.path, { throwIfNoEntry: false })?.ino && size === this.position.size;
  }

  get isSynced(): boolean {
    return this.#syncedSize === this.position.size;
  }

  sync(): Promise<void> {
    this.#syncedSize = this.position.size;
    const synced = this.#syncing.then(() => promisify(fdatasync)(this.#fd));
    this.#syncing = synced.catch(() => undefined);
    return synced;
  }

  async close(): Promise<void> {
    await this.sync().catch(() => undefined);
    await promisify(close)(this.#fd).catch(() => undefined);
  }
}
