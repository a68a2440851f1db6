import { lstatSync, opendirSync, readlinkSync, realpathSync, type Dir, type Dirent, type Stats } from "node:fs";
import { posix } from "node:path";
import { codeOf, InputError } from "../base/errors.js";
import { childPath, isWithin } from "../grant/path.js";

const MAX_LINKS = 40;

export type Kind = "file" | "directory" | "link" | "missing";

export function kindOf(entry: Dirent | Stats): Kind {
  if (entry.isSymbolicLink()) return "link";
  return entry.isDirectory() ? "directory" : "file";
}

/** Where a path ends up. `real` has no symlink in it. */
export interface Location {
  real: string;
  kind: Exclude<Kind, "link">;
  linked: boolean;
  /** What the whole path read as after each link on the way but the last. */
  trail: string[];
  /** The last segment itself, if that is a link. Its directory has no symlink in it. */
  lastLink: string | undefined;
  gap: Gap | undefined;
}

/** The first name on the way that its directory does not have. */
export interface Gap {
  directory: string;
  name: string;
  /** The segments after it. */
  rest: string[];
}

/** Says what went wrong without the path, which may lie outside the caller's grant. */
export function diskFault(error: unknown): unknown {
  const code = codeOf(error);
  return code === undefined ? error : new InputError(`a file or directory on the way cannot be read (${code})`);
}

/** Node puts U+FFFD for bytes that are not UTF-8, and the name that results would lead somewhere else. */
export function requireUtf8(name: string): string {
  if (name.includes("\uFFFD")) throw new InputError("a link or directory on the way has a name that is not UTF-8");
  return name;
}

export function openDirectory(real: string): Dir {
  return opendirSync(real, { bufferSize: 512 });
}

/** The usual case, in few system calls: an existing file with no symlink on the way. */
export class PlainFiles {
  /** Shared by the requests that arrived together, whose files are often neighbours. It is emptied before another is read. */
  readonly #realDirectories = new Set<string>();

  has(path: string): boolean {
    try {
      return lstatSync(path, { throwIfNoEntry: false })?.isFile() === true && this.#isReal(posix.dirname(path));
    } catch {
      return false;
    }
  }

  #isReal(directory: string): boolean {
    if (this.#realDirectories.has(directory)) return true;
    if (realpathSync.native(directory) !== directory) return false;
    if (this.#realDirectories.size === 0) process.nextTick(() => this.#realDirectories.clear());
    this.#realDirectories.add(directory);
    return true;
  }
}

/** One request's view of the disk. Nothing is remembered from one request to the next. */
export class Disk {
  readonly #directories = new Set<string>();
  readonly #realRoots = new Map<string, string | undefined>();

  /** `roots` are absolute and normal, longest first. */
  constructor(readonly roots: readonly string[]) {}

  kindOf(real: string): Kind {
    if (this.#directories.has(real)) return "directory";
    try {
      const stats = lstatSync(real, { throwIfNoEntry: false });
      if (stats?.isDirectory()) this.#directories.add(real);
      return stats ? kindOf(stats) : "missing";
    } catch (error) {
      if (codeOf(error) === "ENOTDIR") return "missing";
      throw error;
    }
  }

  /**
   * Follows `segments` from the real directory `start` as the kernel would, and on past the first name that is missing.
   * `first` is the kind of the first segment, if a listing has told it.
   */
  locate(start: string, segments: readonly string[], first?: Kind): Location {
    const pending = segments.toReversed();
    const trail: string[] = [];
    let real = start;
    let links = 0;
    let lastLink: string | undefined;
    let gap: Gap | undefined;
    let reading = (): string => start;
    let kind: Location["kind"] = "directory";
    for (let segment = pending.pop(); segment !== undefined; segment = pending.pop()) {
      if (segment === "" || segment === ".") continue;
      if (segment === "..") {
        if (kind !== "directory")
          throw new InputError('a symlink on the way has ".." after a directory that does not exist');
        real = posix.dirname(real);
        continue;
      }
      const next = childPath(real, segment);
      const found: Kind = kind === "directory" ? (first ?? this.kindOf(next)) : "missing";
      first = undefined;
      if (found === "missing" && kind === "directory")
        gap = { directory: real, name: segment, rest: pending.toReversed() };
      if (found !== "link") {
        real = next;
        kind = found;
        continue;
      }
      if (pending.length === 0) lastLink ??= next;
      if (links > 0) trail.push(reading());
      if (++links > MAX_LINKS) throw new InputError("its symlinks form a loop");
      const target = requireUtf8(readlinkSync(next));
      if (target.startsWith("/")) real = "/";
      pending.push(...target.split("/").reverse());
      const from = real;
      const rest = [...pending];
      reading = () => posix.resolve(from, rest.reverse().join("/").replace(/^\/+/, ""));
    }
    return { real, kind, linked: links > 0, trail, lastLink, gap };
  }

  /** Undefined if the root is not there. */
  realRoot(root: string): string | undefined {
    if (!this.#realRoots.has(root)) {
      try {
        this.#realRoots.set(root, realpathSync.native(root));
      } catch {
        this.#realRoots.set(root, undefined);
      }
    }
    return this.#realRoots.get(root);
  }

  /** The root that `real` lies under, `preferred` first, and the path under that root's configured name. */
  nameOf(real: string, preferred: string): { root: string; path: string } | undefined {
    for (const root of [preferred, ...this.roots]) {
      const realRoot = this.realRoot(root);
      if (realRoot !== undefined && isWithin(real, realRoot))
        return { root, path: realRoot === root ? real : posix.join(root, posix.relative(realRoot, real)) };
    }
    return undefined;
  }

  /** A mount that is absent leaves an empty directory, under which every path would look harmless. */
  requireMounted(root: string): string {
    const real = this.realRoot(root);
    const directory =
      real !== undefined && this.kindOf(real) === "directory" ? opendirSync(real, { bufferSize: 1 }) : undefined;
    const empty = directory?.readSync() === null;
    directory?.closeSync();
    if (real === undefined || empty)
      throw new InputError("its root in filesystem_roots is missing or empty; check that it is mounted");
    return real;
  }
}
