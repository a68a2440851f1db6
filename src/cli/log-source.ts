import { existsSync, realpathSync, statSync } from "node:fs";
import { SingleBar } from "cli-progress";
import { InputError } from "../core/base/errors.js";
import { listLogFiles, logDirectory } from "../service/audit/format.js";
import { limitHeapGrowth } from "../core/runtime/heap.js";
import { requireConfig, type ConfigOption } from "./inputs.js";

/** Less than this is read before a bar could be seen. */
const LONG_BYTES = 32 << 20;

export interface LogOptions extends ConfigOption {
  stateDir?: string[];
  json?: true;
}

export async function stateDirsOf(options: LogOptions): Promise<string[]> {
  const stateDirs = options.stateDir ?? [(await requireConfig(options)).state_dir];
  const absent = stateDirs.find((stateDir) => !existsSync(stateDir));
  if (absent !== undefined) throw new InputError(`there is no state directory at ${absent}`);
  // One that is named twice would be counted twice.
  return [...new Map(stateDirs.map((stateDir) => [realpathSync(stateDir), stateDir])).values()];
}

export async function logDirectoriesOf(options: LogOptions): Promise<string[]> {
  const directories = (await stateDirsOf(options)).map(logDirectory);
  const empty = directories.find((directory) => listLogFiles(directory).length === 0);
  if (empty !== undefined)
    throw new InputError(`there is no decision log at ${empty}; the service writes one as it starts`);
  return directories;
}

/** Shows a bar on standard error, if that is a terminal, while `work` reads the logs in `directories`. */
export async function withProgress<T>(
  directories: string[],
  work: (onProgress: (bytes: number) => void) => Promise<T>,
): Promise<T> {
  limitHeapGrowth();
  const total = directories
    .flatMap(listLogFiles)
    .reduce((sum, { path }) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0);
  const bar =
    total > LONG_BYTES
      ? new SingleBar({ format: "{bar} {percentage}%  {eta_formatted} left", clearOnComplete: true, etaBuffer: 500 })
      : undefined;
  bar?.start(total, 0);
  return work((bytes) => bar?.increment(bytes)).finally(() => bar?.stop());
}
