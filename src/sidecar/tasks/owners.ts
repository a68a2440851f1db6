import { appendFileSync, closeSync, existsSync, mkdirSync, openSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { LRUCache } from "lru-cache";
import { InputError } from "../../core/base/errors.js";
import { readText } from "../../core/base/files.js";
import { isStringArray } from "../../core/base/json.js";

const HEADER = '{"hopgate_sidecar_owners":1}';
/** About 100,000 ids. */
const MAX_BYTES = 20 << 20;
const MIN_LINES_TO_REWRITE = 10_000;
const ENTRY_OVERHEAD_BYTES = 150;

export type Kind = "task" | "context";

export interface Ownership {
  owner: string;
  /** What the owner calls a context that the agent knows under another id. */
  alias?: string;
}

/**
 * Whose each of the agent's tasks and contexts is, since the agent itself shows any to anyone. They are kept in a file of
 * JSON lines, the latest last. What is forgotten is nobody's, and cannot be reached.
 */
export class Owners {
  readonly #taskCounts = new Map<string, number>();
  readonly #entries = new LRUCache<string, Ownership>({
    maxSize: MAX_BYTES,
    sizeCalculation: ({ alias = "" }, key) => ENTRY_OVERHEAD_BYTES + key.length + alias.length,
    dispose: ({ owner }, key) => this.#count(key, owner, -1),
  });
  #fd: number | undefined;
  #lines = 0;

  constructor(private readonly path: string) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const [header, ...lines] = existsSync(path) ? readText(path).split(/\r?\n/) : [HEADER];
    if (header !== HEADER) throw new InputError(`${path} is not a file of owners that this version reads`);
    for (const [key, owner, alias] of lines.map(readLine)) if (key && owner) this.#keep(key, { owner, alias });
    this.#rewrite();
  }

  of(kind: Kind, id: string): Ownership | undefined {
    return this.#entries.get(`${kind} ${id}`);
  }

  tasksOf(owner: string): number {
    return this.#taskCounts.get(owner) ?? 0;
  }

  /** False if it is someone else's. */
  claim(kind: Kind, id: string, ownership: Ownership): boolean {
    const known = this.of(kind, id);
    if (known) return known.owner === ownership.owner;
    const key = `${kind} ${id}`;
    // The newline comes first, so that a line that a full disk cut short spoils no other.
    appendFileSync(this.#fd as number, lineOf(key, ownership));
    this.#keep(key, ownership);
    if (++this.#lines > Math.max(2 * this.#entries.size, MIN_LINES_TO_REWRITE)) this.#rewrite();
    return true;
  }

  #keep(key: string, ownership: Ownership): void {
    this.#entries.set(key, ownership);
    this.#count(key, ownership.owner, 1);
  }

  #count(key: string, owner: string, change: number): void {
    if (!key.startsWith("task ")) return;
    const count = this.tasksOf(owner) + change;
    if (count > 0) this.#taskCounts.set(owner, count);
    else this.#taskCounts.delete(owner);
  }

  #rewrite(): void {
    const lines = [...this.#entries.entries()].reverse().map(([key, ownership]) => lineOf(key, ownership));
    writeFileSync(`${this.path}.new`, HEADER + lines.join(""), { mode: 0o600, flush: true });
    renameSync(`${this.path}.new`, this.path);
    const old = this.#fd;
    this.#fd = openSync(this.path, "a");
    if (old !== undefined) closeSync(old);
    this.#lines = lines.length;
  }
}

const lineOf = (key: string, { owner, alias }: Ownership): string =>
  `\n${JSON.stringify(alias === undefined ? [key, owner] : [key, owner, alias])}`;

/** Empty for a line that a crash cut short. */
function readLine(line: string): string[] {
  try {
    const value: unknown = JSON.parse(line);
    return isStringArray(value) ? value : [];
  } catch {
    return [];
  }
}
