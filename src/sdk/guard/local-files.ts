import { resolve } from "node:path";
import type { Action, DecideRequest } from "../../core/api/types.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import { grantedPaths } from "../../core/grant/scope.js";
import type { AgentClient } from "../client/agent-client.js";
import { refusalOf } from "../client/errors.js";

/** Resolves a tool's files in this process, for a service that cannot see them. */
export class LocalFiles {
  readonly #roots: string[];

  constructor(
    roots: readonly string[],
    private readonly client: AgentClient,
  ) {
    this.#roots = roots.map((root) => resolve(root));
  }

  /** What to open, if the service allows `request`, whose one action is `action`. */
  async admit(request: DecideRequest, action: Action): Promise<string[]> {
    const { Resolver } = await import("../../core/resolve/resolver.js");
    let refusedAsNamed = false;
    const { resolutions, opens: found } = await new Resolver(this.#roots).resolve(request.task, {
      paths: () =>
        grantedPaths([
          ...parseWithoutVerifying(request.chain).tokens.flatMap(({ scopes }) => Object.keys(scopes)),
          ...(request.narrow?.scopes ?? []),
        ]),
      walkable: async () => {
        const walkable = await this.client.preflight(request);
        refusedAsNamed = walkable.length === 0;
        return walkable;
      },
    });
    // The service gives its reasons, and logs them.
    if (refusedAsNamed) await this.client.require(request);

    const resolution = resolutions[0];
    const opens = found[0] ?? [];
    if (!resolution?.named || resolution.problem !== null)
      throw refusalOf(undefined, [
        { code: "unresolvable", message: resolution?.problem ?? "The tool has no resource" },
      ]);
    const { named, reaches, aliases = [] } = resolution;
    const resolved = [...new Set([...reaches, ...aliases, ...(opens.length > 0 ? opens : [named])])];
    await this.client.require({ ...request, task: { ...request.task, actions: [{ ...action, resolved }] } });
    return opens;
  }
}
