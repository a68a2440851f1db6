import type { Readable, Writable } from "node:stream";
import type { Line, Message } from "../../sdk/mcp/messages.js";

export const MAX_MESSAGE_BYTES = 128 << 20;
const NEWLINE = 0x0a;

/** Calls `onLine` with each line of a stream, or with undefined for one that is too long, which is not kept. */
export function readLines(stream: Readable, onLine: (line: Buffer | undefined) => void): void {
  let parts: Buffer[] = [];
  let size = 0;
  const add = (part: Buffer): void => {
    size += part.length;
    if (size <= MAX_MESSAGE_BYTES) parts.push(part);
    else if (size - part.length <= MAX_MESSAGE_BYTES) {
      parts = [];
      onLine(undefined);
    }
  };
  const end = (): void => {
    const line = parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
    parts = [];
    size = 0;
    if (line.length > 2 || line.toString().trim() !== "") onLine(line);
  };
  stream.on("data", (chunk: Buffer) => {
    let start = 0;
    for (let newline = chunk.indexOf(NEWLINE); newline >= 0; newline = chunk.indexOf(NEWLINE, start)) {
      add(chunk.subarray(start, newline));
      end();
      start = newline + 1;
    }
    if (start < chunk.length) add(chunk.subarray(start));
  });
  stream.on("end", end);
}

/** False if the reader is behind. */
export function writeMessage(stream: Writable, message: Message, line?: Line): boolean {
  if (line === undefined || typeof line === "string") return stream.write(`${line ?? JSON.stringify(message)}\n`);
  stream.cork();
  stream.write(line);
  const isKeepingUp = stream.write("\n");
  stream.uncork();
  return isKeepingUp;
}
