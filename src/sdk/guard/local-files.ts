import type { Action, DecideRequest } from "../../core/api/types.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import { grantedPaths } from "../../core/grant/scope.js";
import type { Connection } from "../client/http-decider.js";
import { refusalOf } from "../client/errors.js";
import type { Hopgate } from "../client/hopgate.js";

/** Resolves a tool's files in this process, for a service that cannot see them. */
export class LocalFiles {
  constructor(
    private readonly roots: string[],
    private readonly gate: Hopgate,
    private readonly connection: Connection,
  ) {}

  /** What to open, if the service allows `request`, whose one action is `action`. */
  async admit(request: DecideRequest, action: Action): Promise<string[]> {
    const { Resolver } = await import("../../core/resolve/resolver.js");
    let refusedAsNamed = false;
    const { resolutions, opens: found } = await new Resolver(this.roots).resolve(request.task, {
      paths: () =>
        grantedPaths([
          ...parseWithoutVerifying(request.chain).tokens.flatMap(({ scopes }) => Object.keys(scopes)),
          ...(request.narrow?.scopes ?? []),
        ]),
      walkable: async () => {
        const { walkable } = (await this.connection.call("POST", "/v1/preflight", request)) as { walkable: number[] };
        refusedAsNamed = walkable.length === 0;
        return walkable;
      },
    });
    // The service gives its reasons, and logs them.
    if (refusedAsNamed) await this.gate.require(request);

    const [[resolution], [opens = []]] = [resolutions, found];
    if (!resolution?.named || resolution.problem !== null)
      throw refusalOf(undefined, [
        { code: "unresolvable", message: resolution?.problem ?? "The tool has no resource" },
      ]);
    const { named, reaches, aliases = [] } = resolution;
    const resolved = [...new Set([...reaches, ...aliases, ...(opens.length > 0 ? opens : [named])])];
    await this.gate.require({ ...request, task: { ...request.task, actions: [{ ...action, resolved }] } });
    return opens;
  }
}
