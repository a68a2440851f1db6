import { decodeJwt } from "jose/jwt/decode";
import { InputError } from "../common/errors.js";
import { HASH_SUFFIX_LENGTH, listLogFiles, type Checkpoint, type LogFile, type Position } from "./format.js";
import { blocksBackward, linesOf } from "./lines.js";
import { parseRecord } from "./read.js";

const CHECKPOINT_START = Buffer.from('{"type":"checkpoint"');

export interface Tail {
  /** The last whole record. A torn line after it was never answered, and is left where it is. */
  position: Position;
  /** The last checkpoint, unverified. */
  checkpoint: string | undefined;
}

/** Undefined if the file has no whole record. */
export async function tailOf({ name, path }: LogFile): Promise<Tail | undefined> {
  let position: Position | undefined;
  for await (const block of blocksBackward(path)) {
    for (const { bytes, offset } of linesOf(block).reverse()) {
      position ??= {
        file: name,
        size: offset + bytes.length + 1,
        hash: bytes.subarray(-HASH_SUFFIX_LENGTH).toString().slice(',"hash":"'.length, -2),
      };
      const record = bytes.subarray(0, CHECKPOINT_START.length).equals(CHECKPOINT_START)
        ? parseRecord(bytes)
        : undefined;
      if (record?.type === "checkpoint") return { position, checkpoint: record.jws };
    }
  }
  return position && { position, checkpoint: undefined };
}

/** Where a worker's chain left off. */
export async function resumePoint(
  directory: string,
  worker: number,
): Promise<{ number: number; previous: Position | null; keptFrom: number }> {
  const files = listLogFiles(directory).filter((file) => file.worker === worker);
  const number = (files.at(-1)?.number ?? 0) + 1;
  for (const file of files.reverse()) {
    const tail = await tailOf(file);
    // A file that was cut off before its first checkpoint holds no decision.
    if (tail?.checkpoint === undefined) continue;
    try {
      return { number, previous: tail.position, keptFrom: decodeJwt<Checkpoint>(tail.checkpoint).kept_from };
    } catch {
      throw new InputError(
        `${file.path} has a damaged checkpoint; run hopgate audit verify, and move the file away to start`,
      );
    }
  }
  return { number, previous: null, keptFrom: 1 };
}
