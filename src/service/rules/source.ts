import { readdirSync, realpathSync, statSync, type Stats } from "node:fs";
import { readFile } from "node:fs/promises";
import { decodeText } from "../../core/base/encoding.js";
import { InputError, messageOf, withSubject } from "../../core/base/errors.js";
import { packagePath } from "../../core/base/files.js";

const BUILT_IN_DIR = packagePath("policies");

const MAX_FILES = 1000;
const MAX_FILE_BYTES = 32 << 20;
const MAX_DEPTH = 16;

/** Text by path, with `/` between its parts. */
export type Files = Map<string, string>;

export const isDataFile = (path: string): boolean => /(^|\/)data\.(json|ya?ml)$/i.test(path);
export const isCaseFile = (path: string): boolean => /\.ya?ml$/.test(path) && !isDataFile(path);
export const isRegoTest = (path: string): boolean => path.endsWith("_test.rego");
export const isRule = (path: string): boolean => path.endsWith(".rego") && !isRegoTest(path);

export function select(files: Files, test: (path: string) => boolean): Files {
  return new Map([...files].filter(([path]) => test(path)));
}

/** What a ConfigMap, an editor or a file system puts in a directory by itself. */
const isIgnored = (name: string): boolean => /^[.#]|~$|^lost\+found$/.test(name);

export const hasEntries = (directory: string): boolean => !readdirSync(directory).every(isIgnored);

/** Symlinks are followed, which a ConfigMap needs. The calls block: through the thread pool they cost ten times as much. */
function listFiles(directory: string): Map<string, Stats> {
  const isShipped = realpathSync.native(directory) === realpathSync.native(BUILT_IN_DIR);
  const entries = new Map<string, Stats>();
  const walk = (folder: string, depth: number): void => {
    if (depth > MAX_DEPTH)
      throw new InputError(`${folder} is nested more than ${MAX_DEPTH} deep; is there a symlink loop?`);
    for (const name of readdirSync(`${directory}/${folder}`).sort()) {
      const path = folder + name;
      if (isIgnored(name) || (isShipped && path === "examples")) continue;
      const stats = statSync(`${directory}/${path}`);
      if (stats.isDirectory()) walk(`${path}/`, depth + 1);
      else if (stats.isFile()) entries.set(path, stats);
      if (entries.size > MAX_FILES) throw new InputError(`it has more than ${MAX_FILES} files`);
    }
  };
  walk("", 0);
  return entries;
}

/** Changes when any file does, and reads none. */
export function stampOfPolicyDir(directory: string): string {
  try {
    const stamps = Array.from(listFiles(directory), ([path, { ino, size, mtimeMs, ctimeMs }]) => [
      path,
      ino,
      size,
      mtimeMs,
      ctimeMs,
    ]);
    return JSON.stringify([hasEntries(directory), stamps]);
  } catch (error) {
    return messageOf(error);
  }
}

const looksLikeRego = (path: string, bytes: Buffer): boolean =>
  !/\.md$/i.test(path) &&
  (/\.rego\b/i.test(path) || /^\uFEFF?package\s+hopgate\b/m.test(bytes.toString("utf8", 0, 64 << 10)));

/** The Rego, cases and data under a directory, without byte order marks or carriage returns. */
export async function readPolicyDir(directory: string): Promise<Files> {
  const files: Files = new Map();
  try {
    for (const [path, { size }] of listFiles(directory)) {
      if (size > MAX_FILE_BYTES) throw new InputError(`${path} is larger than ${MAX_FILE_BYTES >> 20} MiB`);
      const bytes = await readFile(`${directory}/${path}`);
      const key = path.replace(/\.\w+$/, (extension) => extension.toLowerCase());
      if (files.has(key)) throw new InputError(`${path} differs from another file only in the case of its extension`);
      if (/\.(rego|ya?ml)$/.test(key) || isDataFile(key))
        files.set(key, withSubject(path, () => decodeText(bytes)).replaceAll("\r\n", "\n"));
      // It is kept so that the compiler can refuse it.
      else if (looksLikeRego(path, bytes)) files.set(path, "");
    }
    return files;
  } catch (error) {
    throw new InputError(`the policy directory ${directory} cannot be read: ${messageOf(error)}`);
  }
}

export const isMisnamed = (path: string): boolean => !/\.(rego|ya?ml)$/.test(path) && !isDataFile(path);

let builtIn: Promise<Files> | undefined;

export function builtInFiles(): Promise<Files> {
  builtIn ??= readPolicyDir(BUILT_IN_DIR).then((files) => select(files, (path) => !path.startsWith("site/")));
  return builtIn;
}
