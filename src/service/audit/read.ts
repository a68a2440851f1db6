import { LRUCache } from "lru-cache";
import { codeOf, InputError } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { decodeToken, readToken } from "../../core/chain/token.js";
import {
  locateDecision,
  LOG_VERSION,
  type DecisionRecord,
  type HeaderRecord,
  type LogFile,
  type LogRecord,
} from "./format.js";
import { lineAt } from "./lines.js";
import type { LoggedToken } from "./reader.js";

/** Undefined if the line is not a JSON object. */
export function parseRecord(line: Buffer | undefined): LogRecord | undefined {
  try {
    const record: unknown = line && JSON.parse(line.toString());
    return isRecord(record) ? (record as unknown as LogRecord) : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined if the file was cut off before its first line ended. */
export function readHeader({ path }: LogFile): HeaderRecord | undefined {
  const record = parseRecord(lineAt(path, 0));
  if (record?.type !== "header") return undefined;
  if (record.v > LOG_VERSION)
    throw new InputError(`${path} was written by a later version of hopgate; upgrade this one`);
  return record;
}

/** Reads the tokens that decisions refer to. */
export class TokenReader {
  readonly #known = new LRUCache<string, LoggedToken>({
    maxSize: 16 << 20,
    sizeCalculation: ({ record }) => 4 * record.jws.length + 600,
  });

  tokensOf(file: LogFile, decision: DecisionRecord): LoggedToken[] {
    return tokensAt(decision, (offset) => {
      const key = `${file.name} ${offset}`;
      const logged = this.#known.get(key) ?? toLoggedToken(lineAt(file.path, offset));
      if (logged) this.#known.set(key, logged);
      return logged;
    });
  }
}

/** The tokens of a decision's chain, given how to read what is at an offset of its file. */
export function tokensAt(
  { chain, chain_at: offsets = [] }: DecisionRecord,
  read: (offset: number) => LoggedToken | undefined,
): LoggedToken[] {
  return offsets.map((offset, hop) => {
    const logged = read(offset);
    if (!logged || logged.token.id !== chain[hop])
      throw new InputError(`token ${hop} of its chain is not where its record says`);
    return logged;
  });
}

export function toLoggedToken(line: Buffer | undefined): LoggedToken | undefined {
  const record = parseRecord(line);
  return record?.type === "token" ? { record, token: readToken(decodeToken(record.jws), record.profile) } : undefined;
}

export function findDecision(directory: string, id: string): { file: LogFile; record: DecisionRecord } | undefined {
  const location = locateDecision(directory, id);
  try {
    const record = location && parseRecord(lineAt(location.file.path, location.offset));
    return location && record?.type === "decision" && record.decision_id === id
      ? { file: location.file, record }
      : undefined;
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}
