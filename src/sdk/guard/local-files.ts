import { resolve } from "node:path";
import type { DecideRequest } from "../../core/api/types.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import type { Resolution } from "../../core/facts/resolution.js";
import { actionForm, grantedPaths } from "../../core/grant/scope.js";
import type { AgentClient } from "../client/agent-client.js";
import { DecisionUnavailable, refusalOf } from "../client/errors.js";
import type { GuardedTask } from "../client/task.js";

/** Resolves a tool's files in this process, for a service that cannot see them. */
export class LocalFiles {
  readonly #roots: string[];

  constructor(
    roots: readonly string[],
    private readonly client: AgentClient,
  ) {
    this.#roots = roots.map((root) => resolve(root));
  }

  /** What each action may open, if the service allows `request`. Undefined for a denial that is not enforced. */
  async admit(request: DecideRequest, task: GuardedTask): Promise<string[][] | undefined> {
    const { Resolver } = await import("../../core/resolve/resolver.js");
    let walkable: readonly number[] | undefined;
    const { resolutions, opens } = await new Resolver(this.#roots).resolve(request.task, {
      paths: () =>
        grantedPaths([
          ...parseWithoutVerifying(request.chain).tokens.flatMap(({ scopes }) => Object.keys(scopes)),
          ...(request.narrow?.scopes ?? []),
        ]),
      walkable: async () => {
        walkable = await this.client.preflight(request);
        return walkable;
      },
    });
    const actions = request.task.actions.map((action, index) => {
      const resolution = resolutions[index] as Resolution;
      // The service refuses it as it is named, with its reasons, and logs them.
      if (resolution.form !== "file" || walkable?.includes(index) === false) return action;
      return { ...action, resolved: touchedBy(resolution, opens[index] ?? []) };
    });
    const { allow } = await this.client.enforce({ ...request, task: { ...request.task, actions } }, task);
    if (!allow) return undefined;
    if (actions.some(({ scope, resolved }) => actionForm(scope) === "file" && !resolved))
      throw new DecisionUnavailable("The service allowed a file that it had said may not be read; ask again");
    return opens;
  }
}

function touchedBy({ named, reaches, aliases = [], problem }: Resolution, opens: string[]): string[] {
  if (named === null || problem !== null)
    throw refusalOf(undefined, [{ code: "unresolvable", gate: "scope", message: problem ?? "It has no resource" }]);
  return [...new Set([...reaches, ...aliases, ...(opens.length > 0 ? opens : [named])])];
}
