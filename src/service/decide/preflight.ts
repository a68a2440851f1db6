import type { DecideRequest } from "../../core/api/types.js";
import { findOutOfDate } from "../../core/chain/chain.js";
import { InputError } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import type { ClientConfig } from "../config/schema.js";
import { Resolver } from "../../core/resolve/resolver.js";
import { grantsOf } from "./grants.js";
import type { Service } from "./service.js";

/** Tells an enforcer that has the files what the service would ask itself before it read a directory. */
export async function preflight(
  service: Service,
  client: ClientConfig,
  request: DecideRequest,
): Promise<readonly number[]> {
  if (!client.enforcer) throw new InputError("Only a client with enforcer: true may resolve files itself", 403);
  const chain = await service.chains.verify(request.chain);
  if ("refusal" in chain || findOutOfDate(chain, now(), service.config.clock_tolerance_s)) return [];
  const known = { statuses: await service.statuses.check(chain), listed_agents: await service.agents.check(chain) };
  const grants = grantsOf(service, chain, { ...request, client: client.id }, known);
  const { resolutions } = await new Resolver(undefined).resolve(request.task, grants);
  return grants.walkable(resolutions);
}
