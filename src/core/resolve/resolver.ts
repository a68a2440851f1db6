import type { Action, Context, Task } from "../api/types.js";
import { InputError, quote } from "../base/errors.js";
import type { Resolution } from "../facts/resolution.js";
import { isNormalPath, isWithin } from "../grant/path.js";
import { actionForm, type ScopeForm } from "../grant/scope.js";
import { Abridger } from "./abridge.js";
import { Disk, diskFault, PlainFiles } from "./disk.js";
import { Expansion } from "./expansion.js";
import { resolveHost } from "./host.js";
import { hasSpecialCharacter, isLiteral, parseNamedPath, type NamedPath } from "./pattern.js";
import { substitute } from "./variables.js";
import { WalkLimits } from "./walk-limits.js";

export interface ResolvedTask {
  resolutions: Resolution[];
  /** For each action, the paths or hosts to open. */
  opens: string[][];
}

/** What the resolver needs to know of the chain. Most requests ask for neither. */
export interface Grants {
  /** Whose share of the disk a walk takes. */
  client?: string;
  /** The paths that are granted by name. */
  paths(): readonly string[];
  /** The positions of the actions that directories may be read for, given each as it was named. */
  walkable(named: Resolution[]): readonly number[] | Promise<readonly number[]>;
  /** Those of an action's paths that can change its verdict. Without this, a resolution has every path that it reaches. */
  decisive?: (scope: string, reaches: string[]) => string[];
}

interface Found {
  resolution: Resolution;
  opens: string[];
  /** Set while the disk has yet to be asked what this stands for. */
  unexpanded?: NamedPath;
}

export class Resolver {
  readonly #roots: string[];
  readonly #zones: Set<string>;
  readonly #plainFiles = new PlainFiles();

  /** Without `roots` it reads no disk, and takes each path to be what it says. Only for a policy's test cases. */
  constructor(
    private readonly roots: readonly string[] | undefined,
    zones: readonly string[] = [],
  ) {
    this.#roots = [...(roots ?? [])].sort((a, b) => b.length - a.length);
    this.#zones = new Set(zones);
  }

  async resolve({ actions, context }: Task, grants: Grants): Promise<ResolvedTask> {
    let literal: string[] | undefined;
    const literalPaths = (): string[] => {
      literal ??= [...grants.paths(), ...this.#roots].filter(hasSpecialCharacter);
      return literal;
    };
    const named = actions.map((action) => this.#name(action, context, literalPaths));
    const found = named.some(({ unexpanded }) => unexpanded) ? await this.#expandAll(actions, named, grants) : named;
    return { resolutions: found.map(({ resolution }) => resolution), opens: found.map(({ opens }) => opens) };
  }

  #name(action: Action, context: Context | undefined, literalPaths: () => string[]): Found {
    const form = actionForm(action.scope);
    if (action.resource === undefined) return nothing(form, null);
    try {
      const resource = isLiteral(action) ? action.resource : substitute(action.resource, context);
      if (form === "network") {
        const { host, port } = resolveHost(resource, this.#zones);
        return { resolution: { form, named: host, reaches: [], port, problem: null }, opens: [host] };
      }
      const named = parseNamedPath(resource, action, literalPaths);
      if (action.resolved) return asGiven(named, action.resolved);
      if (!this.roots || (this.#namesOnePath(named) && this.#plainFiles.has(named.base))) return plainFile(named.base);
      return { ...plainFile(named.base), unexpanded: named };
    } catch (error) {
      return nothing(form, wordProblem(action, error));
    }
  }

  async #expandAll(actions: readonly Action[], named: Found[], grants: Grants): Promise<Found[]> {
    const disk = new Disk(this.#roots);
    const limits = new WalkLimits(grants.client ?? "");
    const abridger = new Abridger(grants.decisive, limits);
    let walkable: ReturnType<Grants["walkable"]> | undefined;
    const mayWalk = async (index: number): Promise<boolean> => {
      walkable ??= grants.walkable(named.map(({ resolution }) => resolution));
      await limits.pause();
      return (await walkable).includes(index);
    };
    const found: Found[] = [];
    try {
      for (const [index, one] of named.entries()) {
        const expansion = one.unexpanded && new Expansion(one.unexpanded, disk, limits, () => mayWalk(index));
        found.push(expansion ? await expand(actions[index] as Action, expansion, abridger) : one);
      }
      return found;
    } finally {
      limits.end();
    }
  }

  /** Under a root, and no pattern. */
  #namesOnePath({ base, pattern }: NamedPath): boolean {
    return pattern.length === 0 && this.#roots.some((root) => isWithin(base, root));
  }
}

function nothing(form: ScopeForm, problem: string | null): Found {
  return { resolution: { form, named: null, reaches: [], problem }, opens: [] };
}

function plainFile(named: string): Found {
  return { resolution: { form: "file", named, reaches: [], kinds: ["file"], problem: null }, opens: [named] };
}

/** An enforcer has run this same resolver where the files are. */
function asGiven({ base }: NamedPath, paths: string[]): Found {
  const odd = paths.find((path) => !isNormalPath(path));
  if (odd !== undefined) throw new InputError(`${quote(odd)} in its resolved is not an absolute, normal path`);
  const reaches = paths.filter((path) => !isWithin(path, base));
  return { resolution: { form: "file", named: base, reaches, problem: null }, opens: paths };
}

async function expand(action: Action, expansion: Expansion, abridger: Abridger): Promise<Found> {
  let problem: string | null = null;
  try {
    await expansion.run();
    if (expansion.problem !== undefined) throw new InputError(expansion.problem);
  } catch (error) {
    problem = wordProblem(action, diskFault(error));
  }
  const { named, opens, aliases } = expansion;
  const { reaches, abridged } = await abridger.abridge(action.scope, [...expansion.reaches.keys()]);
  const indirect = reaches
    .map((path) => [path, expansion.reaches.get(path) as string[]] as const)
    .filter(([, trail]) => trail.length > 0);
  return {
    resolution: {
      form: "file",
      named: named.base,
      reaches,
      abridged,
      via: indirect.length > 0 ? Object.fromEntries(indirect) : undefined,
      aliases: problem === null && aliases.size > 0 ? [...aliases.keys()] : undefined,
      kinds: problem === null ? [...opens.values(), ...aliases.values()] : undefined,
      problem,
    },
    opens: problem === null ? [...opens.keys()] : [],
  };
}

function wordProblem({ resource }: Action, error: unknown): string {
  if (!(error instanceof InputError)) throw error;
  return `${quote(resource)} cannot be resolved: ${error.message}`;
}
