import { readFileSync, statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { decodeText } from "./encoding.js";
import { withSubject } from "./errors.js";
import { parseStrictJson } from "./strict-json.js";

/** A file that ships in the package, such as `policies/default.wasm`. */
export function packagePath(path: string): string {
  return fileURLToPath(new URL(`../../../${path}`, import.meta.url));
}

/** `-` is standard input. */
export function readText(path: string): string {
  return withSubject(path, () => decodeText(readFileSync(path === "-" ? 0 : path)));
}

export function readJson(path: string): unknown {
  return parseStrictJson(path, readText(path));
}

/** Changes when the file is written, replaced or removed, or when a symlink to it is swapped. */
export function fileStamp(path: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(path);
    return `${ino}:${size}:${mtimeMs}:${ctimeMs}`;
  } catch {
    return "unreadable";
  }
}
