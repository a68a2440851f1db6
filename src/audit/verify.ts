import { closeSync, existsSync, openSync, readdirSync, readSync } from "node:fs";
import type { VerifyingKey } from "../keys/verifying-key.js";
import { TokenChecker } from "./check-tokens.js";
import { HASH_SUFFIX_LENGTH, listLogFiles, logFile, type LogFile, type Position } from "./format.js";
import { verifyCheckpoint } from "./log-key.js";
import { TokenReader } from "./read.js";
import { verifyFile, type FileReport } from "./verify-file.js";

export interface LogReport {
  valid: boolean;
  decisions: number;
  files: number;
  problems: string[];
  /** Decisions that no checkpoint signs yet: the last second of a running or crashed service. */
  unsealed: number;
  /** Files that end in part of a line, as a crash leaves them. That line was never answered. */
  torn: string[];
  /** Tokens whose signatures cannot be checked with public keys. */
  unchecked_tokens: number;
  /** The issuers' keys that signed the tokens. */
  issuer_keys: { iss: string; thumbprint: string }[];
}

export interface LogCheck {
  directory: string;
  keys: readonly VerifyingKey[];
  /** Checkpoints that were kept elsewhere. The log must still reach each of them. */
  checkpoints?: readonly string[];
  onProgress?: (bytes: number) => void;
}

export async function verifyLog({ directory, keys, checkpoints = [], onProgress }: LogCheck): Promise<LogReport> {
  const files = listLogFiles(directory);
  const checker = new TokenChecker();
  const verifying = { keys, checker, tokens: new TokenReader(), onProgress };
  const reports = new Map<LogFile, FileReport>();
  for (const file of files) reports.set(file, await verifyFile(file, verifying));

  const problems = [...findStrays(directory, files), ...[...reports.values()].flatMap(({ problem }) => problem ?? [])];
  const keptFrom = new Map<number, number>();
  for (const [{ worker }, report] of reports)
    keptFrom.set(worker, Math.max(keptFrom.get(worker) ?? 1, report.keptFrom));
  const findLoss = (position: Position): string | undefined => {
    const file = logFile(directory, position.file);
    if (file && existsSync(file.path))
      return endsAt(file, position) ? undefined : `${position.file}.jsonl was cut short or rewritten`;
    return file && file.number < (keptFrom.get(file.worker) ?? 1) ? undefined : `${position.file}.jsonl was removed`;
  };

  /** How far into each file a later file's signed header vouches. */
  const vouched = new Map<string, number>();
  for (const [{ name }, { previous, sealedSize }] of reports) {
    const loss = previous && findLoss(previous);
    if (loss) problems.push(`${loss}: ${name}.jsonl continues it`);
    else if (previous && sealedSize > 0)
      vouched.set(previous.file, Math.max(previous.size, vouched.get(previous.file) ?? 0));
  }
  for (const jws of checkpoints) {
    const loss = findLoss(await verifyCheckpoint(jws, keys));
    if (loss) problems.push(`${loss}: a checkpoint kept elsewhere signs more`);
  }

  const all = [...reports];
  return {
    valid: problems.length === 0,
    decisions: all.reduce((sum, [, { decisions }]) => sum + decisions, 0),
    files: files.length,
    problems,
    unsealed: all.reduce(
      (sum, [{ name }, { unsealed }]) => sum + unsealed.filter((offset) => offset >= (vouched.get(name) ?? 0)).length,
      0,
    ),
    torn: all.filter(([, { torn }]) => torn).map(([{ name }]) => `${name}.jsonl`),
    unchecked_tokens: checker.unchecked,
    issuer_keys: [...checker.issuerKeys].map(([thumbprint, iss]) => ({ iss, thumbprint })),
  };
}

/** Every worker opens a file as it starts, and workers are numbered from 0. */
function findStrays(directory: string, files: LogFile[]): string[] {
  if (files.length === 0) return [`${directory} holds no log file, though the service writes one as it starts`];
  const workers = new Set(files.map(({ worker }) => worker));
  const missing = [...workers].map((_, worker) => worker).filter((worker) => !workers.has(worker));
  const strangers = readdirSync(directory).filter(
    (entry) => entry.endsWith(".jsonl") && !logFile(directory, entry.slice(0, -".jsonl".length)),
  );
  return [
    ...missing.map((worker) => `every file of worker ${worker} was removed`),
    ...strangers.map((entry) => `${entry} is not named as a log file is`),
  ];
}

function endsAt({ path }: LogFile, { size, hash }: Position): boolean {
  const ending = Buffer.alloc(HASH_SUFFIX_LENGTH + 1);
  const fd = openSync(path, "r");
  try {
    readSync(fd, ending, 0, ending.length, Math.max(0, size - ending.length));
  } finally {
    closeSync(fd);
  }
  return ending.toString() === `,"hash":"${hash}"}\n`;
}
