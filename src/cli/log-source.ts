import { existsSync, statSync } from "node:fs";
import { SingleBar } from "cli-progress";
import { listLogFiles, logDirectory } from "../audit/format.js";
import { InputError } from "../common/errors.js";
import { limitHeapGrowth } from "../common/heap.js";
import { requireConfig, type ConfigOption } from "./inputs.js";

/** Less than this is read before a bar could be seen. */
const LONG_BYTES = 32 << 20;

export interface LogOptions extends ConfigOption {
  stateDir?: string;
  json?: true;
}

export async function stateDirOf(options: LogOptions): Promise<string> {
  const stateDir = options.stateDir ?? (await requireConfig(options)).state_dir;
  if (!existsSync(stateDir)) throw new InputError(`there is no state directory at ${stateDir}`);
  return stateDir;
}

export async function logDirectoryOf(options: LogOptions): Promise<string> {
  const directory = logDirectory(await stateDirOf(options));
  if (!existsSync(directory))
    throw new InputError(`there is no decision log at ${directory}; the service writes one as it starts`);
  return directory;
}

/** Shows a bar on standard error, if that is a terminal, while `work` reads the logs in `directories`. */
export async function withProgress<T>(
  directories: string[],
  work: (onProgress: (bytes: number) => void) => Promise<T>,
): Promise<T> {
  limitHeapGrowth();
  const total = directories.flatMap(listLogFiles).reduce((sum, { path }) => sum + statSync(path).size, 0);
  const bar =
    total > LONG_BYTES
      ? new SingleBar({ format: "{bar} {percentage}%  {eta_formatted} left", clearOnComplete: true, etaBuffer: 500 })
      : undefined;
  bar?.start(total, 0);
  return work((bytes) => bar?.increment(bytes)).finally(() => bar?.stop());
}
