import { randomUUID } from "node:crypto";
import type { Revocation, RevocationRequest } from "../api/types.js";
import { InputError, naming } from "../common/errors.js";
import { now } from "../common/time.js";
import type { ClientConfig } from "../config/schema.js";
import { normalScope, parseScopes } from "../grant/scope.js";
import type { Service } from "./service.js";

export async function revoke(
  request: RevocationRequest,
  client: ClientConfig,
  { policy, store, config: { revocation_quota: quota } }: Service,
): Promise<Revocation> {
  const admin = client.roles.includes("admin");
  if (!admin && (request.issuer === undefined || !policy.actsFor(client.id, request.issuer))) {
    throw new InputError("Without the role admin, issuer must be an agent that this client acts for", 403);
  }
  // A scope that no token can have would revoke nothing, and say that it had.
  const scope =
    request.scope === undefined
      ? undefined
      : naming("scope", () => Object.keys(parseScopes([normalScope(request.scope ?? "")], "intersect-v1"))[0]);
  const revocation: Revocation = { id: randomUUID(), epoch: Math.floor(now()), client: client.id, ...request, scope };
  if (!(await store.revoke(revocation, admin ? undefined : quota)))
    throw new InputError(`This client already has ${quota} revocations in force; ask an admin to lift some`, 429);
  return revocation;
}
