import { realpathSync, statSync } from "node:fs";
import type { Action, Task } from "../api/types.js";
import { InputError, quote } from "../common/errors.js";
import { isNormalPath, isWithin } from "../common/path.js";
import { actionForm, type ScopeForm } from "../grant/scope.js";
import { Disk, diskFault } from "./disk.js";
import { Effort } from "./effort.js";
import { Expansion } from "./expansion.js";
import { resolveHost } from "./host.js";
import { hasSpecialCharacter, parseNamedPath, type NamedPath } from "./pattern.js";
import { substitute } from "./variables.js";

/** The facts about one action's resource. */
export interface Resolution {
  form: ScopeForm;
  /** The path or host as named, for a pattern its fixed leading directory. Null if there is none, or it cannot be read. */
  named: string | null;
  /** The other paths that it stands for. What lies beneath one of them, or beneath `named`, is left out. */
  reaches: string[];
  /** For a path in `reaches` that took several links, what it read as after each but the last. */
  via?: Record<string, string[]>;
  /** Why it is unresolvable. */
  problem: string | null;
}

export interface ResolvedTask {
  resolutions: Resolution[];
  /** For each action, the paths or hosts to open. */
  opens: string[][];
}

type Found = [Resolution, opens: string[]];

export class Resolver {
  readonly #roots: string[];
  readonly #zones: Set<string>;

  /** Without `roots` it reads no disk, and takes each path to be what it says. Only for a policy's test cases. */
  constructor(
    private readonly roots: readonly string[] | undefined,
    zones: readonly string[] = [],
  ) {
    this.#roots = [...(roots ?? [])].sort((a, b) => b.length - a.length);
    this.#zones = new Set(zones);
  }

  /** `grantedPaths` is asked only if a resource looks like a pattern. */
  async resolve({ actions, context }: Task, grantedPaths: () => readonly string[]): Promise<ResolvedTask> {
    const task: ResolvedTask = { resolutions: [], opens: [] };
    let walk: { disk: Disk; effort: Effort } | undefined;
    let literal: string[] | undefined;
    const literalPaths = (): string[] => (literal ??= [...grantedPaths(), ...this.#roots].filter(hasSpecialCharacter));
    try {
      for (const action of actions) {
        const form = actionForm(action.scope);
        let found: Found;
        try {
          const resource = action.resource === undefined ? undefined : substitute(action.resource, context);
          if (resource === undefined) found = [{ form, named: null, reaches: [], problem: null }, []];
          else if (form === "network") found = itself(form, resolveHost(resource, this.#zones));
          else {
            const named = parseNamedPath(resource, literalPaths);
            if (action.resolved) found = asGiven(named, action.resolved);
            else if (!this.roots || this.#isPlainFile(named)) found = itself(form, named.base);
            else found = await expand(action, named, (walk ??= { disk: new Disk(this.#roots), effort: new Effort() }));
          }
        } catch (error) {
          found = [{ form, named: null, reaches: [], problem: wordProblem(action, error) }, []];
        }
        task.resolutions.push(found[0]);
        task.opens.push(found[1]);
      }
      return task;
    } finally {
      walk?.effort.end();
    }
  }

  /** The usual case, in two system calls: an existing file under a root, with no symlink on the way. */
  #isPlainFile({ base, pattern }: NamedPath): boolean {
    try {
      return (
        pattern.length === 0 &&
        this.#roots.some((root) => isWithin(base, root)) &&
        statSync(base, { throwIfNoEntry: false })?.isFile() === true &&
        realpathSync.native(base) === base
      );
    } catch {
      return false;
    }
  }
}

function itself(form: ScopeForm, named: string): Found {
  return [{ form, named, reaches: [], problem: null }, [named]];
}

/** An enforcer has run this same resolver where the files are. */
function asGiven({ base }: NamedPath, paths: string[]): Found {
  const odd = paths.find((path) => !isNormalPath(path));
  if (odd !== undefined) throw new InputError(`${quote(odd)} in its resolved is not an absolute, normal path`);
  return [{ form: "file", named: base, reaches: paths.filter((path) => !isWithin(path, base)), problem: null }, paths];
}

async function expand(
  action: Action,
  named: NamedPath,
  { disk, effort }: { disk: Disk; effort: Effort },
): Promise<Found> {
  const expansion = new Expansion(named, disk, effort);
  let problem: string | null = null;
  try {
    if (effort.sliceIsOver) await effort.pause();
    await expansion.run();
    if (expansion.problem !== undefined) throw new InputError(expansion.problem);
  } catch (error) {
    problem = wordProblem(action, diskFault(error));
  }
  const indirect = [...expansion.reaches].filter(([, trail]) => trail.length > 0);
  const via = indirect.length > 0 ? Object.fromEntries(indirect) : undefined;
  return [
    { form: "file", named: named.base, reaches: [...expansion.reaches.keys()], via, problem },
    problem === null ? [...expansion.opens] : [],
  ];
}

function wordProblem({ resource }: Action, error: unknown): string {
  if (!(error instanceof InputError)) throw error;
  return `${quote(resource)} cannot be resolved: ${error.message}`;
}
