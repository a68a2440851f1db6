import { isLoopback } from "../base/download.js";
import { InputError, messageOf, quote } from "../base/errors.js";
import { formatPath, type Path, type Problem } from "../base/schema-errors.js";
import type { KeyLocation } from "../keys/key-source.js";
import { readKeySet } from "../keys/parse-keys.js";

export function requireHttp(text: string): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) throw new InputError(`${quote(text)} is not an http or https URL`);
  return url;
}

export function requireSafeForKeys(text: string): void {
  const url = requireHttp(text);
  if (url.protocol !== "https:" && !isLoopback(url))
    throw new InputError("keys must come over https, or from loopback");
}

/** Gathers what a schema cannot say about a configuration, so that one run shows every fault. */
export class Checks {
  readonly problems: Problem[] = [];

  add(path: Path, message: string): void {
    this.problems.push({ path, message });
  }

  attempt(path: Path, check: () => unknown): void {
    try {
      check();
    } catch (error) {
      this.add(path, `is not usable: ${messageOf(error)}`);
    }
  }

  each(path: Path, values: string[] | undefined, check: (value: string) => unknown): void {
    for (const [index, value] of (values ?? []).entries()) this.attempt([...path, index], () => check(value));
  }

  atMostOne(path: Path, owner: object, names: string[]): void {
    const [first, second] = names.filter((name) => name in owner);
    if (second !== undefined) this.add([...path, second], `cannot be given with ${first}`);
  }

  exactlyOne(path: Path, owner: object, names: string[]): void {
    this.atMostOne(path, owner, names);
    if (!names.some((name) => name in owner)) this.add(path, `needs one of ${names.join(", ")}`);
  }

  distinct(section: string, member: string, values: string[]): void {
    const firstAt = new Map<string, number>();
    for (const [index, value] of values.entries()) {
      const first = firstAt.get(value);
      if (first === undefined) firstAt.set(value, index);
      else this.add([section, index, member], `is the same as that of ${formatPath([section, first])}`);
    }
  }

  keys(path: Path, owner: KeyLocation): void {
    const { jwks_file: file, jwks_uri: uri } = owner;
    this.exactlyOne(path, owner, ["jwks", "jwks_file", "jwks_uri"]);
    if (file !== undefined) this.attempt([...path, "jwks_file"], () => readKeySet(file));
    if (uri !== undefined) this.attempt([...path, "jwks_uri"], () => requireSafeForKeys(uri));
  }
}
