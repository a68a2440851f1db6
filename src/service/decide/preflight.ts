import type { DecideRequest } from "../../core/api/types.js";
import { InputError } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import { findOutOfDate } from "../../core/chain/chain.js";
import { Resolver } from "../../core/resolve/resolver.js";
import type { ClientConfig } from "../trust/clients.js";
import { grantsOf } from "./grants.js";
import type { Service } from "./service.js";

/** Tells an enforcer that has the files what the service would ask itself before it read a directory. */
export async function preflight(
  { configured, store }: Service,
  client: ClientConfig,
  request: DecideRequest,
): Promise<readonly number[]> {
  if (!client.enforcer) throw new InputError("Only a client with enforcer: true may resolve files itself", 403);
  const { policy, chains, agents, statuses } = configured;
  const chain = await chains.verify(request.chain);
  if ("refusal" in chain || findOutOfDate(chain, now(), policy.settings.clock_tolerance_s)) return [];
  const known = { statuses: await statuses.check(chain), listed_agents: await agents.check(chain) };
  const grants = grantsOf(policy, store, chain, { ...request, client: client.id }, known);
  const { resolutions } = await new Resolver(undefined).resolve(request.task, grants);
  return grants.walkable(resolutions);
}
