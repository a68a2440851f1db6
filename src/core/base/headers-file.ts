import { InputError } from "./errors.js";
import { readText } from "./files.js";

/** Reads `Name: value` lines, with the names in lower case. A fault never quotes its line, which may be a credential. */
export function readHeadersFile(path: string): Record<string, string> {
  const headers = new Map<string, string>();
  for (const [index, line] of readText(path)
    .split(/\r\n?|\n/)
    .entries()) {
    if (line.trim() === "") continue;
    const [, name, value = ""] = /^([\w!#$%&'*+.^`|~-]+):([\t -~]*)$/.exec(line) ?? [];
    if (name === undefined) throw new InputError(`${path}:${index + 1}: it must be Name: value, in ASCII`);
    if (headers.has(name.toLowerCase())) throw new InputError(`${path}:${index + 1}: ${name} is given twice`);
    headers.set(name.toLowerCase(), value.trim());
  }
  return Object.fromEntries(headers);
}
