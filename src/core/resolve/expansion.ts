import type { Dirent } from "node:fs";
import { posix } from "node:path";
import { InputError } from "../base/errors.js";
import type { PathKind } from "../facts/resolution.js";
import { childPath, isWithin, segmentsOf } from "../grant/path.js";
import { kindOf, openDirectory, requireUtf8, type Disk, type Gap, type Kind, type Location } from "./disk.js";
import { compileSegment, type NamedPath } from "./pattern.js";
import type { WalkLimits } from "./walk-limits.js";

/** A file or directory that exists or may come to: `real` on disk, `path` under its root's configured name. */
interface Place {
  real: string;
  path: string;
  root: string;
  kind: Location["kind"];
  /** On disk, the link whose name led here, if its last segment was one. */
  link?: string;
  gap?: Gap;
}

/** Of ASCII, only these are what another character becomes under NFC. */
const MAY_HAVE_EQUIVALENTS = /[^\p{ASCII}]|[K;`]/u;

/** Works out everything that one named path stands for. It judges nothing. */
export class Expansion {
  /** What the tool should open. */
  readonly opens = new Map<string, PathKind>();
  /** Each path that it stands for outside the named one, with the links that led there. What lies under these is left out. */
  readonly reaches = new Map<string, string[]>();
  /** What else opening those may touch: where a kept link leads, and a missing name's other spellings. */
  readonly aliases = new Map<string, PathKind>();
  /** The first cause of its being unresolvable. The walk goes on, since an escape says more. */
  problem: string | undefined;
  readonly #walked = new Set<string>();
  #permitted = false;

  constructor(
    readonly named: NamedPath,
    private readonly disk: Disk,
    private readonly limits: WalkLimits,
    /** Asked before a directory is read. */
    private readonly mayWalk: () => Promise<boolean>,
  ) {}

  async run(): Promise<void> {
    if (this.limits.sliceIsOver) await this.limits.pause();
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
        `braces are not expanded, and no file is named ${posix.basename(literal)}; give one action for each path, or as: "path" for a new file`,
      );
    if (literally && (exists || pattern.length === 0)) await this.#open(literally);
    if (pattern.length === 0 && start.gap) await this.#followEquivalents(start.gap, start.root);
    if (pattern.length > 0 && start.kind === "directory") await this.#match(start);
  }

  /** A pattern too long to be a name cannot be one. */
  #followLiteral(start: Place, pattern: string[]): Place | undefined {
    return pattern.some((segment) => Buffer.byteLength(segment) > 255) ? undefined : this.#follow(start, pattern);
  }

  /** Goes down from `from`, and notes where any symlink on the way leads. Undefined if that is outside every root. */
  #follow(from: Place, segments: readonly string[], first?: Kind): Place | undefined {
    if (segments.length === 0) return from;
    const { real, kind, linked, trail, lastLink, gap } = this.disk.locate(from.real, segments, first);
    const named = this.#nameOf(real, from.root);
    if (!named) return undefined;
    if (linked) this.#reach(named.path, trail, from.root);
    return { real, kind, link: lastLink, gap, ...named };
  }

  #nameOf(real: string, preferredRoot: string): Pick<Place, "root" | "path"> | undefined {
    const named = this.disk.nameOf(real, preferredRoot);
    if (!named) this.problem ??= "a symlink in it leads outside filesystem_roots";
    else if (named.root !== preferredRoot) this.disk.requireMounted(named.root);
    return named;
  }

  #reach(path: string, trail: string[], root: string): void {
    if (isWithin(path, this.named.base) || this.reaches.has(path)) return;
    const steps = trail.map((step) => this.disk.nameOf(step, root)?.path ?? step);
    for (const kept of [path, ...steps]) this.limits.keepPath(kept);
    this.reaches.set(path, steps);
  }

  #enter(parent: Place, name: string, kind: Kind): Place | undefined {
    if (kind === "link") return this.#follow(parent, [requireUtf8(name)], kind);
    const real = childPath(parent.real, kind === "directory" ? requireUtf8(name) : name);
    return { real, path: parent.path === parent.real ? real : childPath(parent.path, name), root: parent.root, kind };
  }

  async #list(directory: Place, visit: (entry: Dirent) => void): Promise<void> {
    this.#permitted ||= await this.mayWalk();
    if (!this.#permitted) throw new InputError("no directory is read for an action that is refused anyway");
    const handle = openDirectory(directory.real);
    try {
      for (let entry = handle.readSync(); entry; entry = handle.readSync()) {
        this.limits.visitEntry();
        visit(entry);
        if (this.limits.sliceIsOver) await this.limits.pause();
      }
    } finally {
      handle.closeSync();
    }
  }

  async #open(place: Place): Promise<void> {
    this.#addOpen(place);
    await this.#walk(place);
  }

  #addOpen(place: Place): void {
    const kept = this.#keptLink(place);
    this.#keep(this.opens, kept ?? place.path, place.kind);
    if (kept !== undefined) this.#keep(this.aliases, place.path, place.kind);
  }

  /** The link that a tool would delete or rename. A linked directory on the way can put it outside the grant. */
  #keptLink({ link, root }: Place): string | undefined {
    if (link === undefined || !this.named.keepsLinks) return undefined;
    const named = this.#nameOf(link, root);
    if (named) this.#reach(named.path, [], root);
    return named?.path;
  }

  #keep(paths: Map<string, PathKind>, path: string, kind: PathKind): void {
    if (paths.has(path)) return;
    this.limits.keepPath(path);
    paths.set(path, kind);
  }

  /** Some tools and disks open a name that is equal under NFC when the given one is missing. */
  async #followEquivalents({ directory, name, rest }: Gap, root: string): Promise<void> {
    const named = MAY_HAVE_EQUIVALENTS.test(name) ? this.#nameOf(directory, root) : undefined;
    if (!named) return;
    const parent: Place = { real: directory, kind: "directory", ...named };
    const normal = name.normalize();
    const equivalents: string[] = [];
    await this.#list(parent, (entry) => {
      if (entry.name.normalize() === normal) equivalents.push(requireUtf8(entry.name));
    });
    for (const equivalent of equivalents) {
      const place = this.#follow(parent, [equivalent, ...rest]);
      if (!place) continue;
      this.#reach(place.path, [], root);
      this.#keptLink(place);
      // A link may lead back to the missing name.
      if (this.aliases.has(place.path)) continue;
      this.#keep(this.aliases, place.path, place.kind);
      await this.#walk(place);
      if (place.gap) await this.#followEquivalents(place.gap, place.root);
    }
  }

  /** A directory stands for the target of every symlink beneath it, transitively. */
  async #walk(place: Place): Promise<void> {
    const pending = place.kind === "directory" && this.named.recursive ? [place] : [];
    for (let directory = pending.pop(); directory; directory = pending.pop()) {
      if (this.#walked.has(directory.real)) continue;
      this.#walked.add(directory.real);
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
        else this.#addOpen(place);
      } else if (place.kind === "directory" && !seen.has(`${index}${place.real}`)) {
        seen.add(`${index}${place.real}`);
        pending.push([place, index]);
      }
    };

    advance(start, 0);
    for (let step = pending.pop(); step; step = pending.pop()) {
      const [directory, index] = step;
      const test = tests[index];
      if (typeof test === "string") {
        this.limits.visitEntry();
        const kind = this.disk.kindOf(childPath(directory.real, test));
        if (kind !== "missing") advance(this.#enter(directory, test, kind), index + 1);
        if (this.limits.sliceIsOver) await this.limits.pause();
        continue;
      }
      // After `**`, the next segment is tried in the same listing, so that each entry is visited once.
      const next = test ? undefined : tests[index + 1];
      const last = index === pattern.length - 1;
      await this.#list(directory, (entry) => {
        const name = entry.name;
        const kind = kindOf(entry);
        if (test) {
          if (test.match(name)) advance(this.#step(directory, name, kind, last), index + 1);
          return;
        }
        const matchesNext = typeof next === "string" ? next === name : next?.match(name);
        if (kind === "file" && !last && !matchesNext) return;
        const child = this.#step(directory, name, kind, last || (matchesNext === true && index + 2 === pattern.length));
        if (last && child) this.#addOpen(child);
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
