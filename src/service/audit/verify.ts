import { closeSync, existsSync, openSync, readdirSync, readSync } from "node:fs";
import { codeOf, InputError } from "../../core/base/errors.js";
import type { VerifyingKey } from "../../core/keys/verifying-key.js";
import { readArchiveNote } from "./archive-note.js";
import { TokenChecker } from "./check-tokens.js";
import {
  HASH_SUFFIX_LENGTH,
  listLogFiles,
  locateDecision,
  logFile,
  SET_ASIDE_SUFFIX,
  type LogFile,
  type Position,
} from "./format.js";
import { verifyCheckpoint } from "./log-key.js";
import { TokenReader } from "./read.js";
import { signedEndOf } from "./resume.js";
import { verifyFile, type FileReport } from "./verify-file.js";
import { verifyFiles } from "./verify-files.js";

export interface LogReport {
  /** The log's key signed every record, and no file is missing. */
  valid: boolean;
  decisions: number;
  files: number;
  problems: string[];
  /** Records that no checkpoint signs. */
  unsealed: number;
  /** Files that end in part of a line, as a crash leaves them. That line was never answered. */
  torn: string[];
  /** Files that hold a batch which a crash cut short. They are no part of the log. */
  set_aside: string[];
  /** Tokens whose signatures cannot be checked with public keys. */
  unchecked_tokens: number;
  /** The issuers' keys that signed the tokens. */
  issuer_keys: { iss: string; thumbprint: string }[];
}

export interface Log {
  directory: string;
  /** The log's public keys. */
  keys: readonly VerifyingKey[];
}

export interface LogCheck {
  /** Checkpoints that were kept elsewhere. One of the logs must still reach each of them. */
  checkpoints?: readonly string[];
  onProgress?: (bytes: number) => void;
}

interface CheckedLog extends Log {
  reports: Map<LogFile, FileReport>;
  /** For each worker, the number of the first file that neither retention nor an archive has taken. */
  keptFrom: Map<number, number>;
  problems: string[];
  unsigned: number;
}

export async function verifyLogs(
  logs: readonly Log[],
  { checkpoints = [], onProgress }: LogCheck = {},
): Promise<LogReport> {
  const listings = logs.map((log) => ({ log, listed: listLogFiles(log.directory) }));
  const tasks = listings.flatMap(({ log, listed }) => listed.map((file) => ({ file, keys: log.keys })));
  const verified = await verifyFiles(tasks, onProgress);
  const reports = new Map(tasks.map(({ file }, index) => [file, verified[index]?.report]));
  const checked: CheckedLog[] = [];
  for (const { log, listed } of listings) checked.push(await checkLog(log, listed, reports));

  const problems = checked.flatMap((log) =>
    log.problems.map((problem) => (logs.length > 1 ? `${log.directory}: ${problem}` : problem)),
  );
  for (const jws of checkpoints) {
    const loss = await findLossAgainst(jws, checked);
    if (loss) problems.push(`${loss}: a checkpoint kept elsewhere signs more`);
  }
  const files = checked.flatMap(({ reports }) => [...reports]);
  return {
    valid: problems.length === 0,
    decisions: files.reduce((sum, [, { decisions }]) => sum + decisions, 0),
    files: files.length,
    problems,
    unsealed: checked.reduce((sum, { unsigned }) => sum + unsigned, 0),
    torn: files.filter(([, { torn }]) => torn).map(([{ name }]) => `${name}.jsonl`),
    set_aside: files
      .filter(([{ path }]) => existsSync(path + SET_ASIDE_SUFFIX))
      .map(([{ name }]) => `${name}.jsonl${SET_ASIDE_SUFFIX}`),
    unchecked_tokens: new Set(verified.flatMap(({ unchecked }) => unchecked)).size,
    issuer_keys: [...new Map(verified.flatMap(({ issuerKeys }) => issuerKeys))].map(([thumbprint, iss]) => ({
      iss,
      thumbprint,
    })),
  };
}

/** Checks only the file that has this decision, where that is enough. */
export async function findTampering(log: Log, id: string): Promise<string | undefined> {
  const location = locateDecision(log.directory, id);
  if (!location) return `${id} is not the id of a decision in this log`;
  const verifying = { keys: log.keys, checker: new TokenChecker(), tokens: new TokenReader() };
  const { problem, unsigned } = await verifyFile(location.file, verifying);
  if (problem !== undefined || !unsigned.includes(location.offset)) return problem;
  // In version 1 the next file may sign the last records, which only a check of the whole log shows.
  return (await verifyLogs([log])).valid ? undefined : `${id} is unsigned, so anyone could have written it`;
}

/** Checks what no one file shows. */
async function checkLog(
  { directory, keys }: Log,
  listed: LogFile[],
  verified: Map<LogFile, FileReport | undefined>,
): Promise<CheckedLog> {
  const log: CheckedLog = { directory, keys, reports: new Map(), keptFrom: new Map(), problems: [], unsigned: 0 };
  const { reports, keptFrom, problems } = log;
  for (const file of listed) {
    const report = verified.get(file);
    if (report && (report.problem === undefined || existsSync(file.path))) reports.set(file, report);
    else if (!(await isRetired(log, file))) problems.push(`${file.name}.jsonl was removed`);
  }

  const note = await readArchiveNote(directory, keys).catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
    problems.push(error.message);
  });
  problems.push(...findStrays(directory, listed), ...(note?.is_archive ? [] : findMissingWorkers(log, listed)));
  for (const [worker, number] of Object.entries(note?.kept_from ?? {})) keptFrom.set(Number(worker), number);
  for (const [{ worker }, report] of reports) {
    if (report.problem !== undefined) problems.push(report.problem);
    keptFrom.set(worker, Math.max(keptFrom.get(worker) ?? 1, report.keptFrom));
  }

  // In version 1, it was the header of the next file that signed what a crash had left.
  const signedLater = new Map<string, number>();
  for (const [{ name }, { header }] of reports) {
    const loss = header?.previous && (await findLoss(log, header.previous));
    if (loss) problems.push(`${loss}: ${name}.jsonl continues it`);
    else if (header?.previous && header.v === 1) signedLater.set(header.previous.file, header.previous.size);
  }
  for (const [{ name }, report] of reports) {
    const unsigned = report.unsigned.filter((offset) => offset >= (signedLater.get(name) ?? 0));
    if (unsigned.length === 0) continue;
    log.unsigned += unsigned.length;
    const advice = report.torn ? "; if a crash cut that batch short, starting the service sets it aside" : "";
    problems.push(
      `${name}.jsonl: the records after byte ${unsigned[0]} are unsigned, so anyone could have written them${advice}`,
    );
  }
  return log;
}

async function findLoss(log: CheckedLog, position: Position): Promise<string | undefined> {
  const file = logFile(log.directory, position.file);
  try {
    if (file) return endsAt(file, position) ? undefined : `${position.file}.jsonl was cut short or rewritten`;
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
  }
  return file && (await isRetired(log, file)) ? undefined : `${position.file}.jsonl was removed`;
}

/** A running service signs for a removal before it makes it, so its latest checkpoint may say more than those that were read. */
async function isRetired({ directory, keys, keptFrom }: CheckedLog, { worker, number }: LogFile): Promise<boolean> {
  if (number < (keptFrom.get(worker) ?? 1)) return true;
  const files = listLogFiles(directory).filter((file) => file.worker === worker);
  return number < ((await signedEndOf(files, keys))?.checkpoint.kept_from ?? 1);
}

async function findLossAgainst(jws: string, logs: readonly CheckedLog[]): Promise<string | undefined> {
  const verified = await Promise.allSettled(
    logs.map(async (log) => ({ log, position: await verifyCheckpoint(jws, log.keys) })),
  );
  const signed = verified.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
  if (signed.length === 0) throw (verified[0] as PromiseRejectedResult).reason;
  // An archive shares its key with the log that it came from, and whichever has the file must answer for it.
  const holder = signed.find(({ log, position }) => existsSync(logFile(log.directory, position.file)?.path ?? ""));
  const losses = await Promise.all((holder ? [holder] : signed).map(({ log, position }) => findLoss(log, position)));
  return losses.includes(undefined) ? undefined : losses[0];
}

function findStrays(directory: string, listed: LogFile[]): string[] {
  if (listed.length === 0) return [`${directory} holds no log file, though the service writes one as it starts`];
  return readdirSync(directory)
    .filter((entry) => entry.endsWith(".jsonl") && !logFile(directory, entry.slice(0, -".jsonl".length)))
    .map((entry) => `${entry} is not named as a log file is`);
}

/** Every worker opens a file as it starts, and workers are numbered from 0. */
function findMissingWorkers({ reports }: CheckedLog, listed: LogFile[]): string[] {
  const present = new Set(listed.map(({ worker }) => worker));
  const started = [...reports.values()].reduce(
    (most, { workers, header }) => Math.max(most, header ? workers : 0),
    present.size,
  );
  return Array.from({ length: Math.min(started, 256) }, (_, worker) => worker)
    .filter((worker) => !present.has(worker))
    .map((worker) => `every file of worker ${worker} was removed`);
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
