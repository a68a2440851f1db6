import { requireSoundCalls } from "../../core/api/calls.js";
import type { DecideRequest, Narrow, UsableRequest } from "../../core/api/types.js";
import { schemaChecker } from "../../core/api/validate.js";
import { InputError, withSubject } from "../../core/base/errors.js";
import { parseNarrow } from "../../core/grant/narrow.js";
import { MAX_RESOURCE_BYTES } from "../../core/resolve/variables.js";
import type { ClientConfig } from "../trust/clients.js";

const checkShape = schemaChecker("DecideRequest");
export const readCallRequest = schemaChecker("CallRequest");

const checkUsable = schemaChecker("UsableRequest");

function requireSoundNarrow({ narrow }: { narrow?: Narrow }): void {
  if (narrow) withSubject("narrow", () => parseNarrow(narrow, "intersect-v1"));
}

export function readUsableRequest(body: unknown): UsableRequest {
  const request = checkUsable(body);
  requireSoundNarrow(request);
  return request;
}

/** Holds a request to openapi.yaml, and to what a schema cannot say. */
export function readDecideRequest(body: unknown, client: ClientConfig): DecideRequest {
  const request = checkShape(body);
  requireSoundNarrow(request);
  requireSoundCalls(request.task);
  for (const [index, { resource, resolved }] of request.task.actions.entries()) {
    if (resource !== undefined && Buffer.byteLength(resource) > MAX_RESOURCE_BYTES)
      throw new InputError(`task.actions[${index}].resource is longer than ${MAX_RESOURCE_BYTES} bytes`);
    if (resolved && !client.enforcer)
      throw new InputError(`task.actions[${index}].resolved may be given only by a client with enforcer: true`, 403);
  }
  return request;
}
