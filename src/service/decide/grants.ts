import type { VerifiedChain } from "../../core/chain/chain.js";
import { now } from "../../core/base/time.js";
import { grantedPaths } from "../../core/grant/scope.js";
import type { Facts, Question } from "../../core/facts/question.js";
import type { Grants } from "../../core/resolve/resolver.js";
import type { Service } from "./service.js";

/** The resolver's view of a chain. `known` is what has been found out before any file is looked at. */
export function grantsOf(
  { policy, store }: Service,
  chain: VerifiedChain,
  question: Question,
  known: Pick<Facts, "proof" | "listed_agents" | "statuses">,
): Grants {
  return {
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
        revocations: store.revocations().naming(chain),
      }),
  };
}
