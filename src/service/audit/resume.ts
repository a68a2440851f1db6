import { createReadStream, createWriteStream, statSync, truncateSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { InputError } from "../../core/base/errors.js";
import type { VerifyingKey } from "../../core/keys/verifying-key.js";
import {
  listLogFiles,
  SET_ASIDE_SUFFIX,
  type Checkpoint,
  type LogEvent,
  type LogFile,
  type Position,
} from "./format.js";
import { blocksBackward, linesOf } from "./lines.js";
import { verifyCheckpoint } from "./log-key.js";
import { parseRecord, readHeader } from "./read.js";

const CHECKPOINT_START = Buffer.from('{"type":"checkpoint"');

export interface Tail {
  /** The file's last checkpoint, unverified. */
  checkpoint: string | undefined;
  /** The end of that record, or the start of the file. */
  position: Position;
  /** Where the last whole line ends. Beyond `position` if there are records that no checkpoint signs. */
  linesEnd: number;
}

export async function tailOf({ name, path }: LogFile): Promise<Tail> {
  let linesEnd = 0;
  for await (const block of blocksBackward(path)) {
    for (const { bytes, offset } of linesOf(block).reverse()) {
      const size = offset + bytes.length + 1;
      linesEnd ||= size;
      const record = bytes.subarray(0, CHECKPOINT_START.length).equals(CHECKPOINT_START)
        ? parseRecord(bytes)
        : undefined;
      if (record?.type === "checkpoint")
        return { checkpoint: record.jws, position: { file: name, size, hash: record.hash }, linesEnd };
    }
  }
  return { checkpoint: undefined, position: { file: name, size: 0, hash: "" }, linesEnd };
}

export interface SignedEnd {
  position: Position;
  checkpoint: Checkpoint;
}

/** The last checkpoint in one worker's files that the key really signed. Nothing else on disk may be carried forward. */
export async function signedEndOf(
  files: readonly LogFile[],
  keys: readonly VerifyingKey[],
): Promise<SignedEnd | undefined> {
  for (const file of files.toReversed()) {
    const { checkpoint, position } = await tailOf(file);
    if (checkpoint === undefined) continue;
    try {
      return { position, checkpoint: await verifyCheckpoint(checkpoint, keys) };
    } catch (error) {
      // `audit verify` reports that file.
      if (!(error instanceof InputError)) throw error;
    }
  }
  return undefined;
}

export interface ResumePoint {
  number: number;
  previous: Position | null;
  keptFrom: number;
  lastRevocation: string | undefined;
  events: LogEvent[];
}

/** Where a worker's chain left off. */
export async function resumePoint(directory: string, worker: number, key: VerifyingKey): Promise<ResumePoint> {
  const files = listLogFiles(directory).filter((file) => file.worker === worker);
  const last = files.at(-1);
  const events = last ? await setAsideTornBatch(last) : [];
  const end = await signedEndOf(files, [key]);
  return {
    number: (last?.number ?? 0) + 1,
    previous: end?.position ?? null,
    keptFrom: end?.checkpoint.kept_from ?? 1,
    lastRevocation: end?.checkpoint.last_revocation,
    events,
  };
}

/**
 * A kill or a power cut inside a write leaves the start of a batch, ending in part of a line. None of it was answered,
 * and it cannot be told from a forgery, so it leaves the log unsigned. Version 1 answered before it signed.
 */
async function setAsideTornBatch(file: LogFile): Promise<LogEvent[]> {
  const { position, linesEnd } = await tailOf(file);
  const { size } = statSync(file.path);
  if (linesEnd === position.size || linesEnd === size || readHeader(file)?.v === 1) return [];
  await pipeline(
    createReadStream(file.path, { start: position.size }),
    createWriteStream(file.path + SET_ASIDE_SUFFIX, { flags: "a", mode: 0o600, flush: true }),
  );
  truncateSync(file.path, position.size);
  return [{ type: "set_aside", file: file.name, bytes: size - position.size }];
}
