import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { decodeText } from "../../core/base/encoding.js";
import { InputError, messageOf, withSubject } from "../../core/base/errors.js";
import { packagePath } from "../../core/base/files.js";

const BUILT_IN_DIR = packagePath("policies");

const MAX_FILES = 1000;
const MAX_DEPTH = 16;

/** Text by path, with `/` between its parts. */
export type Files = Map<string, string>;

export const isCaseFile = (path: string): boolean => /\.ya?ml$/.test(path);
export const isRegoTest = (path: string): boolean => path.endsWith("_test.rego");
export const isRule = (path: string): boolean => path.endsWith(".rego") && !isRegoTest(path);

export function select(files: Files, test: (path: string) => boolean): Files {
  return new Map([...files].filter(([path]) => test(path)));
}

/**
 * The Rego and YAML under a directory, without byte order marks or carriage returns. Symlinks are followed and dot
 * names skipped, which is what a Kubernetes ConfigMap and an editor's scratch files need.
 */
export async function readPolicyDir(directory: string): Promise<Files> {
  const files: Files = new Map();
  const walk = async (folder: string, depth: number): Promise<void> => {
    if (depth > MAX_DEPTH)
      throw new InputError(`${folder} is nested more than ${MAX_DEPTH} deep; is there a symlink loop?`);
    for (const name of (await readdir(join(directory, folder))).sort()) {
      const path = folder + name;
      if (name.startsWith(".") || (shipped && path === "examples")) continue;
      if ((await stat(join(directory, path))).isDirectory()) await walk(`${path}/`, depth + 1);
      else if (/^data\.(json|ya?ml)$/i.test(name))
        throw new InputError(`${path}: data files are not loaded; write the values in a rule`);
      else if (/\.(rego|ya?ml)$/i.test(name)) await add(path);
    }
  };
  const add = async (path: string): Promise<void> => {
    const bytes = await readFile(join(directory, path));
    const key = path.replace(/\.\w+$/, (extension) => extension.toLowerCase());
    if (files.has(key)) throw new InputError(`${path} differs from another file only in the case of its extension`);
    files.set(key, withSubject(path, () => decodeText(bytes)).replaceAll("\r\n", "\n"));
    if (files.size > MAX_FILES) throw new InputError(`it has more than ${MAX_FILES} files`);
  };
  let shipped = false;
  try {
    shipped = (await realpath(directory)) === (await realpath(BUILT_IN_DIR));
    await walk("", 0);
    return files;
  } catch (error) {
    throw new InputError(`the policy directory ${directory} cannot be read: ${messageOf(error)}`);
  }
}

let builtIn: Promise<Files> | undefined;

export function builtInFiles(): Promise<Files> {
  builtIn ??= readPolicyDir(BUILT_IN_DIR).then((files) => select(files, (path) => !path.startsWith("site/")));
  return builtIn;
}
