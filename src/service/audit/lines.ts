import { closeSync, openSync, readSync } from "node:fs";
import { open } from "node:fs/promises";

const CHUNK = 256 << 10;
const NEWLINE = 10;

export interface Line {
  /** Without its newline. */
  bytes: Buffer;
  offset: number;
}

/** Whole lines, with the last one's newline. */
export type Block = Line;

/**
 * Reads a file in blocks, from `start` to `end`. What follows the last newline is not given: it is torn, or still being written.
 * With `into`, blocks are read into that buffer, and each lasts only until the next is asked for.
 */
export async function* blocksForward(
  path: string,
  { start = 0, end: limit = Infinity, into }: { start?: number; end?: number; into?: Buffer } = {},
): AsyncGenerator<Block> {
  const chunk = into?.length ?? CHUNK;
  const file = await open(path);
  try {
    for (let offset = start, length = chunk; offset < limit;) {
      const buffer = into?.length === length ? into : Buffer.allocUnsafe(length);
      const { bytesRead } = await file.read(buffer, 0, Math.min(length, limit - offset), offset);
      const end = buffer.subarray(0, bytesRead).lastIndexOf(NEWLINE) + 1;
      if (end > 0) yield { bytes: buffer.subarray(0, end), offset };
      if (bytesRead < length) return;
      offset += end;
      length = end > 0 ? chunk : 2 * length;
    }
  } finally {
    await file.close();
  }
}

/** The same from the end, or from the line that starts at `before`. */
export async function* blocksBackward(path: string, before = Infinity): AsyncGenerator<Block> {
  const file = await open(path);
  try {
    for (let end = Math.min(before, (await file.stat()).size), length = CHUNK; end > 0;) {
      const from = Math.max(0, end - length);
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(end - from), 0, end - from, from);
      const bytes = buffer.subarray(0, bytesRead);
      const start = from === 0 ? 0 : bytes.indexOf(NEWLINE) + 1;
      const stop = bytes.lastIndexOf(NEWLINE) + 1;
      if (start < stop) yield { bytes: bytes.subarray(start, stop), offset: from + start };
      if (from === 0) return;
      if (start < stop) end = from + start;
      // A line longer than what was read needs a longer read.
      length = start < stop ? CHUNK : 2 * length;
    }
  } finally {
    await file.close();
  }
}

export function linesOf({ bytes, offset }: Block): Line[] {
  const lines: Line[] = [];
  for (let start = 0; start < bytes.length;) {
    const end = bytes.indexOf(NEWLINE, start);
    lines.push({ bytes: bytes.subarray(start, end), offset: offset + start });
    start = end + 1;
  }
  return lines;
}

/** The whole line that starts at `offset`. Undefined if none does. */
export function lineAt(path: string, offset: number): Buffer | undefined {
  const fd = openSync(path, "r");
  try {
    // The byte before tells a line's start from text inside a record that looks like one.
    const from = Math.max(0, offset - 1);
    for (let length = 4096; ; length *= 4) {
      const buffer = Buffer.allocUnsafe(length);
      const bytes = buffer.subarray(0, readSync(fd, buffer, 0, length, from));
      if (offset > 0 && bytes[0] !== NEWLINE) return undefined;
      const end = bytes.indexOf(NEWLINE, offset - from);
      if (end >= 0) return bytes.subarray(offset - from, end);
      if (bytes.length < length) return undefined;
    }
  } finally {
    closeSync(fd);
  }
}
