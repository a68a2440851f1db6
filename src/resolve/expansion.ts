import type { Dirent } from "node:fs";
import { posix } from "node:path";
import { InputError } from "../common/errors.js";
import { childPath, isWithin, segmentsOf } from "../common/path.js";
import { openDirectory, requireUtf8, type Disk, type Kind, type Location } from "./disk.js";
import type { Effort } from "./effort.js";
import { compileSegment, type NamedPath } from "./pattern.js";

/** A file or directory that exists or may come to: `real` on disk, `path` under its root's configured name. */
interface Place {
  real: string;
  path: string;
  root: string;
  kind: Location["kind"];
}

const kindOf = (entry: Dirent): Kind => (entry.isSymbolicLink() ? "link" : entry.isDirectory() ? "directory" : "file");

/** Works out everything that one named path stands for. It judges nothing. */
export class Expansion {
  /** What the tool should open. */
  readonly opens = new Set<string>();
  /** Each path that it stands for outside the named one, with the links that led there. What lies under these is left out. */
  readonly reaches = new Map<string, string[]>();
  /** The first cause of its being unresolvable. The walk goes on, since an escape says more. */
  problem: string | undefined;
  readonly #walked = new Set<string>();

  constructor(
    private readonly named: NamedPath,
    private readonly disk: Disk,
    private readonly effort: Effort,
  ) {}

  async run(): Promise<void> {
    const { base, literal, pattern, braces } = this.named;
    const root = this.disk.roots.find((candidate) => isWithin(base, candidate));
    if (root === undefined) throw new InputError("it is outside filesystem_roots, so the service cannot see it");
    const realRoot = this.disk.requireMounted(root);
    const top: Place = {
      real: realRoot,
      path: root,
      root,
      kind: this.disk.kindOf(realRoot) === "directory" ? "directory" : "file",
    };
    const start = this.#follow(top, segmentsOf(`/${posix.relative(root, base)}`));
    if (!start) return;

    const literally = pattern.length === 0 ? start : this.#followLiteral(start, pattern);
    const exists = literally !== undefined && literally.kind !== "missing";
    if (braces && !exists)
      throw new InputError(
        `braces are not expanded, and no file is named ${posix.basename(literal)}; give one action for each path`,
      );
    if (literally && (exists || pattern.length === 0)) await this.#open(literally);
    if (pattern.length > 0 && start.kind === "directory") await this.#match(start);
  }

  /** A pattern too long to be a name cannot be one. */
  #followLiteral(start: Place, pattern: string[]): Place | undefined {
    return pattern.some((segment) => Buffer.byteLength(segment) > 255) ? undefined : this.#follow(start, pattern);
  }

  /** Goes down from `from`, and notes where any symlink on the way leads. Undefined if that is outside every root. */
  #follow(from: Place, segments: readonly string[], first?: Kind): Place | undefined {
    if (segments.length === 0) return from;
    const { real, kind, linked, trail } = this.disk.locate(from.real, segments, first);
    const named = this.disk.nameOf(real, from.root);
    if (!named) {
      this.problem ??= "a symlink in it leads outside filesystem_roots";
      return undefined;
    }
    if (named.root !== from.root) this.disk.requireMounted(named.root);
    if (linked && !isWithin(named.path, this.named.base) && !this.reaches.has(named.path)) {
      this.reaches.set(
        named.path,
        trail.map((step) => this.disk.nameOf(step, from.root)?.path ?? step),
      );
    }
    return { real, kind, ...named };
  }

  #enter(parent: Place, name: string, kind: Kind): Place | undefined {
    if (kind === "link") return this.#follow(parent, [requireUtf8(name)], kind);
    const real = childPath(parent.real, kind === "directory" ? requireUtf8(name) : name);
    return { real, path: parent.path === parent.real ? real : childPath(parent.path, name), root: parent.root, kind };
  }

  async #list(directory: Place, visit: (entry: Dirent) => void): Promise<void> {
    const handle = openDirectory(directory.real);
    try {
      for (let entry = handle.readSync(); entry; entry = handle.readSync()) {
        this.effort.visitEntry();
        visit(entry);
        if (this.effort.sliceIsOver) await this.effort.pause();
      }
    } finally {
      handle.closeSync();
    }
  }

  /** A directory stands for the target of every symlink beneath it, transitively. */
  async #open(place: Place): Promise<void> {
    this.opens.add(place.path);
    const pending = place.kind === "directory" ? [place] : [];
    for (let directory = pending.pop(); directory; directory = pending.pop()) {
      if (this.#walked.size === this.#walked.add(directory.real).size) continue;
      const parent = directory;
      await this.#list(parent, (entry) => {
        const kind = kindOf(entry);
        const child = kind === "file" ? undefined : this.#enter(parent, entry.name, kind);
        if (child?.kind === "directory") pending.push(child);
      });
    }
  }

  async #match(start: Place): Promise<void> {
    const pattern = this.named.pattern.filter((segment, index, all) => segment !== "**" || all[index - 1] !== "**");
    const tests = pattern.map((segment) => (segment === "**" ? undefined : compileSegment(segment)));
    const seen = new Set<string>();
    const pending: [Place, number][] = [];
    const matchedDirectories: Place[] = [];
    /** `place` has matched the segments before `index`. */
    const advance = (place: Place | undefined, index: number): void => {
      if (!place) return;
      if (index === pattern.length) {
        if (place.kind === "directory") matchedDirectories.push(place);
        else this.opens.add(place.path);
      } else if (place.kind === "directory" && seen.size < seen.add(`${index}${place.real}`).size)
        pending.push([place, index]);
    };

    advance(start, 0);
    for (let step = pending.pop(); step; step = pending.pop()) {
      const [directory, index] = step;
      const test = tests[index];
      if (typeof test === "string") {
        this.effort.visitEntry();
        const kind = this.disk.kindOf(childPath(directory.real, test));
        if (kind !== "missing") advance(this.#enter(directory, test, kind), index + 1);
        if (this.effort.sliceIsOver) await this.effort.pause();
        continue;
      }
      // After `**`, the next segment is tried in the same listing, so that each entry is visited once.
      const next = test ? undefined : tests[index + 1];
      const last = index === pattern.length - 1;
      await this.#list(directory, (entry) => {
        const [name, kind] = [entry.name, kindOf(entry)];
        if (test) {
          if (test.match(name)) advance(this.#step(directory, name, kind, last), index + 1);
          return;
        }
        const matchesNext = typeof next === "string" ? next === name : next?.match(name);
        if (kind === "file" && !last && !matchesNext) return;
        const child = this.#step(directory, name, kind, last || (matchesNext === true && index + 2 === pattern.length));
        if (last && child) this.opens.add(child.path);
        if (matchesNext) advance(child, index + 2);
        advance(child, index);
      });
    }
    for (const directory of matchedDirectories) await this.#open(directory);
  }

  /** Matching goes into a linked directory, but a link to a file counts only if it is a match. */
  #step(directory: Place, name: string, kind: Kind, matched: boolean): Place | undefined {
    if (kind === "link" && !matched && this.disk.locate(directory.real, [requireUtf8(name)], kind).kind !== "directory")
      return undefined;
    return this.#enter(directory, name, kind);
  }
}
