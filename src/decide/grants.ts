import type { VerifiedChain } from "../chain/chain.js";
import { now } from "../common/time.js";
import { grantedPaths } from "../grant/scope.js";
import type { Facts, Question } from "../policy/question.js";
import type { Grants } from "../resolve/resolver.js";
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
