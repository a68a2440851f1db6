import { now } from "../../core/base/time.js";
import type { VerifiedChain } from "../../core/chain/chain.js";
import type { Facts, Question } from "../../core/facts/question.js";
import { grantedPaths } from "../../core/grant/scope.js";
import type { Policy } from "../../core/policy/policy.js";
import type { Grants } from "../../core/resolve/resolver.js";
import type { Store } from "../state/store.js";

/** The resolver's view of a chain. `known` is what has been found out before any file is looked at. */
export function grantsOf(
  policy: Policy,
  store: Store,
  chain: VerifiedChain,
  question: Question,
  known: Pick<Facts, "proof" | "listed_agents" | "statuses">,
): Grants {
  return {
    client: question.client,
    paths: () =>
      grantedPaths([
        ...chain.tokens.flatMap(({ scopes }) => Object.keys(scopes)),
        ...(policy.settings.clients[question.client]?.narrow?.scopes ?? []),
        ...(question.narrow?.scopes ?? []),
      ]),
    walkable: (resolutions) =>
      policy.walkable(chain, question, {
        ...known,
        now: now(),
        resolutions,
        opens: [],
        revocations: store.revocations().matching(chain),
      }),
    decisive: policy.needsEveryPath
      ? undefined
      : (scope, reaches) => policy.decisivePaths(chain, question, scope, reaches),
  };
}
