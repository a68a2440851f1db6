import { existsSync, statSync } from "node:fs";
import { copyFile, mkdir, open, readFile, realpath, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { InputError } from "../../core/base/errors.js";
import { readArchiveNote, writeArchiveNote } from "./archive-note.js";
import { listLogFiles, logDirectory, type LogFile } from "./format.js";
import { openLogKey, publicLogKeyPath } from "./log-key.js";
import { tailOf } from "./resume.js";
import { verifyLogs } from "./verify.js";

/** Moves the files that were last written before `before` into `archiveDir`. Both directories then verify. */
export async function archiveLog(stateDir: string, archiveDir: string, before: number): Promise<LogFile[]> {
  const source = logDirectory(stateDir);
  const target = logDirectory(archiveDir);
  const key = await openLogKey(stateDir);
  const keys = [key.verifying];
  const { problems } = await verifyLogs([{ directory: source, keys }]);
  if (problems.length > 0)
    throw new InputError(`the log does not verify, and signing for its old files would hide that: ${problems[0]}`);
  const old = await oldFiles(listLogFiles(source), before);
  if (old.length === 0) return [];

  await mkdir(target, { recursive: true, mode: 0o700 });
  const own = await readArchiveNote(source, keys);
  const archived = await readArchiveNote(target, keys);
  const keyPath = publicLogKeyPath(archiveDir);
  const isForeign =
    existsSync(keyPath) && !(await readFile(keyPath)).equals(await readFile(publicLogKeyPath(stateDir)));
  if (
    isForeign ||
    (await realpath(source)) === (await realpath(target)) ||
    (!archived?.is_archive && listLogFiles(target).length > 0)
  )
    throw new InputError(`${archiveDir} holds a log that is no archive of this one; name an empty directory`);

  const firsts = Object.fromEntries(old.toReversed().map(({ worker, number }) => [worker, number]));
  const nexts = Object.fromEntries(old.map(({ worker, number }) => [worker, number + 1]));
  // In this order a crash loses nothing, and running it again finishes the work.
  await copyFile(publicLogKeyPath(stateDir), keyPath);
  writeArchiveNote(target, { kept_from: { ...firsts, ...archived?.kept_from }, is_archive: true }, key);
  for (const { path } of old) await copyDurably(path, join(target, basename(path)));
  await sync(target);
  writeArchiveNote(source, { kept_from: { ...own?.kept_from, ...nexts }, is_archive: false }, key);
  await sync(source);
  for (const { path } of old) await rm(path);
  return old;
}

/** Each worker's oldest files, up to the first that is recent or may still be written. */
async function oldFiles(files: LogFile[], before: number): Promise<LogFile[]> {
  const old: LogFile[] = [];
  for (const worker of new Set(files.map((file) => file.worker))) {
    const closed = files.filter((file) => file.worker === worker).slice(0, -1);
    const recent = closed.findIndex(({ path }) => statSync(path).mtimeMs / 1000 >= before);
    const chosen = recent < 0 ? closed : closed.slice(0, recent);
    // A file of version 1 that ends unsigned is signed by the next, so the two stay together.
    while (chosen.length > 0 && (await endsUnsigned(chosen.at(-1) as LogFile))) chosen.pop();
    old.push(...chosen);
  }
  return old;
}

async function endsUnsigned(file: LogFile): Promise<boolean> {
  const { position, linesEnd } = await tailOf(file);
  return linesEnd > position.size;
}

async function copyDurably(from: string, to: string): Promise<void> {
  await copyFile(from, to);
  await sync(to);
}

async function sync(path: string): Promise<void> {
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}
