import { randomUUID } from "node:crypto";
import type { Revocation, RevocationRequest } from "../../core/api/types.js";
import { InputError, quote, withSubject } from "../../core/base/errors.js";
import { hasPlainLabels } from "../../core/grant/host.js";
import { normalScope, parseScopes } from "../../core/grant/scope.js";
import type { ClientConfig } from "../trust/clients.js";
import { checkNames } from "./revocation-names.js";
import type { Service } from "./service.js";

export async function revoke(request: RevocationRequest, client: ClientConfig, service: Service): Promise<Revocation> {
  const { store, log } = service;
  const { policy, config } = service.configured;
  const admin = client.roles.includes("admin");
  // A prefix matches only a pattern of acts_for that is no longer than it, so it too stays within the client's names.
  if (!admin && (request.issuer === undefined || !policy.actsFor(client.id, request.issuer))) {
    throw new InputError("Without the role admin, issuer must be an agent that this client acts for", 403);
  }
  checkNames(request, config);
  const { issuer, grantee, principal, jti, key, scope, reason, allow_reissue } = request;
  const revocation: Revocation = {
    id: randomUUID(),
    // With a clock that is behind, allow_reissue would spare tokens that were issued before this.
    epoch: Math.floor(store.latestTime()),
    client: client.id,
    issuer,
    grantee,
    principal,
    jti,
    key,
    reason,
    allow_reissue,
    scope: scope === undefined ? undefined : withSubject("scope", () => usableScope(scope)),
  };
  const quota = config.revocation_quota;
  if (!(await store.revoke(revocation, admin ? undefined : quota)))
    throw new InputError(`This client already has ${quota} revocations in force; ask an admin to lift some`, 429);
  log.record({ type: "revocation", client: client.id, revocation });
  return revocation;
}

export async function lift(id: string, client: ClientConfig, { store, log }: Service): Promise<void> {
  // Unlike a revocation, a lift can wait until it can be recorded.
  log.requireWritable();
  if (!/^[\w-]{1,64}$/.test(id) || !(await store.lift(id)))
    throw new InputError("No revocation with this id is in force", 404);
  log.record({ type: "lift", client: client.id, id });
}

/** A scope that no action can have would revoke nothing, and say that it had. */
function usableScope(given: string): string {
  const scope = normalScope(given);
  const form = parseScopes([scope], "intersect-v1")[scope];
  const host = scope.replace(/^net:[^:]+:/, "");
  if (form === "network" && host !== "*" && !hasPlainLabels(host.replace("*.", "")))
    throw new InputError(`${quote(given)} does not name one host, *.suffix or zone`);
  return scope;
}
