import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Jwk, LoggedDecision, Profile, Revocation } from "../../core/api/types.js";
import { codeOf } from "../../core/base/errors.js";
import type { Facts } from "../../core/facts/question.js";
import type { Settings } from "../../core/policy/settings.js";

// docs/audit.md describes this format. A line is one JSON record that ends with `,"hash":"…"}`: the SHA-256 of the hash
// before it followed by the line's own bytes up to that member.

export const LOG_VERSION = 2;
export const HASH_SUFFIX_LENGTH = ',"hash":""}'.length + 43;
export const CHECKPOINT_TYPE = "hopgate-checkpoint+jwt";
/** Ends the name of the file that holds a batch which a crash cut short. */
export const SET_ASIDE_SUFFIX = ".unsigned";

/** The first `size` bytes of `file` end with a record that has `hash`. */
export interface Position {
  file: string;
  size: number;
  hash: string;
}

export interface Checkpoint extends Position {
  iat: number;
  /** Retention has removed, or is about to remove, this worker's files with a lower number. */
  kept_from: number;
  /** The id of the last revocation in this worker's files. A store that has never had it was restored or reset. */
  last_revocation?: string;
}

export interface HeaderRecord {
  type: "header";
  v: number;
  file: string;
  time: number;
  previous: Position | null;
  settings: Settings;
}

export interface TokenRecord {
  type: "token";
  id: string;
  profile: Profile;
  /** Without its signature if the token would be a bearer credential. */
  jws: string;
  /** The issuer's public key, if that signed it. */
  key?: Jwk;
}

export type DecisionRecord = LoggedDecision & {
  type: "decision";
  /** Where in this file each token's record starts. Absent if the chain did not verify. */
  chain_at?: number[];
  /** The enforcer that gave an action's `resolved`. */
  resolved_by?: string;
  /** `opens` is left out where it is the answer's `resolved`. Absent if verification failed. */
  facts?: Omit<Facts, "now" | "opens"> & { opens?: string[][] };
};

/** Something that changes what later decisions say, or what the log holds. */
export type LogEvent =
  | { type: "revocation"; client: string; revocation: Revocation }
  | { type: "lift"; client: string; id: string }
  | { type: "approval"; client: string; id: string; approved: boolean; note: string | undefined }
  | ({ type: "root_issued"; scopes: string[]; exp: number } & Record<
      "client" | "provider" | "principal" | "holder" | "key" | "jti",
      string
    >)
  | { type: "policy"; revision: string; site_files: string[]; replaced: string[] }
  | { type: "configuration"; digest: string; workers: number }
  | { type: "call_refused"; client: string; audience: string; caller: string | undefined; codes: string[] }
  | { type: "set_aside"; file: string; bytes: number };

export type EventRecord = LogEvent & { time: number };

export interface CheckpointRecord {
  type: "checkpoint";
  jws: string;
}

export type LogRecord = (HeaderRecord | TokenRecord | DecisionRecord | EventRecord | CheckpointRecord) & {
  hash: string;
};

export interface LogFile {
  name: string;
  path: string;
  worker: number;
  number: number;
}

const FILE_NAME = /^(\d+)-(\d{6,})-[0-9a-f]{8}$/;

export function logDirectory(stateDir: string): string {
  return join(stateDir, "decisions");
}

/** Undefined if `name` is not that of a log file, which also keeps a caller's text from naming any other. */
export function logFile(directory: string, name: string): LogFile | undefined {
  const [, worker, number] = FILE_NAME.exec(name) ?? [];
  return worker === undefined
    ? undefined
    : { name, path: join(directory, `${name}.jsonl`), worker: Number(worker), number: Number(number) };
}

/** Each worker's files, oldest first. */
export function listLogFiles(directory: string): LogFile[] {
  try {
    const files = readdirSync(directory).flatMap((entry) =>
      entry.endsWith(".jsonl") ? (logFile(directory, entry.slice(0, -".jsonl".length)) ?? []) : [],
    );
    return files.sort((a, b) => a.worker - b.worker || a.number - b.number || (a.name < b.name ? -1 : 1));
  } catch (error) {
    if (codeOf(error) === "ENOENT") return [];
    throw error;
  }
}

/** A decision's id is where its record starts, so finding it takes no index. */
export function decisionId(file: string, offset: number): string {
  return `${file}-${offset.toString(16).padStart(8, "0")}`;
}

export function locateDecision(directory: string, id: string): { file: LogFile; offset: number } | undefined {
  const file = /-[0-9a-f]{8}$/.test(id) ? logFile(directory, id.slice(0, -9)) : undefined;
  return file && { file, offset: parseInt(id.slice(-8), 16) };
}
