import { LRUCache } from "lru-cache";
import type { Profile } from "../api/types.js";
import { InputError, quote, withSubject } from "../base/errors.js";
import { normalHostPattern } from "./host.js";
import { isNormalPath, pathOf, segmentsOf } from "./path.js";
import { PROFILES } from "./profile.js";

/** Only the grammar is here. What each form covers is in policies/lib/scopes.rego. */
export type ScopeForm = "literal" | "wildcard" | "file" | "network" | "opaque";
export type ScopeSet = Record<string, ScopeForm>;

const MAX_SCOPES = 256;

const DOTTED = /^(?:[a-z][a-z0-9_-]*\.)+(?:[a-z][a-z0-9_-]*|\*)$/;
const OPAQUE = /^[!#-)+-[\]-~]+$/;
const WITH_RESOURCE = /^(fs|net):([a-z][a-z0-9_-]*):(.+)$/s;
const TAKES_RESOURCE = /^(fs|net):[^:]+$/;

/** Most tokens repeat the same few paths and hosts, and checking a host takes the URL parser. */
const resourceForms = new LRUCache<string, ScopeForm | false>({
  maxSize: 1 << 20,
  sizeCalculation: (_, scope) => 2 * scope.length + 100,
  memoMethod: (scope) => resourceForm(scope) ?? false,
});

/** Undefined if the profile does not allow the scope. */
export function formOf(scope: string, profile: Profile): ScopeForm | undefined {
  if (DOTTED.test(scope)) return scope.endsWith("*") ? "wildcard" : "literal";
  if (!PROFILES[profile].hasOpaqueScopes) return undefined;
  if (PROFILES[profile].hasResourceScopes && (scope.startsWith("fs:") || scope.startsWith("net:")))
    return resourceForms.memo(scope) || undefined;
  return OPAQUE.test(scope) ? "opaque" : undefined;
}

function resourceForm(scope: string): ScopeForm | undefined {
  const [, family, , resource = ""] = WITH_RESOURCE.exec(scope) ?? [];
  if (family === "fs")
    return resource === "*" || (isNormalPath(resource) && !/[*\p{Cc}]/u.test(resource)) ? "file" : undefined;
  return family === "net" && normalHostPattern(resource) === resource ? "network" : undefined;
}

/** For a scope outside any token, such as in a `narrow`: written as intersect-v1 has it, and read as the chain's profile would. */
export function selectorFormOf(scope: string, profile: Profile): ScopeForm | undefined {
  const form = formOf(scope, "intersect-v1");
  return form && (formOf(scope, profile) ?? form);
}

/** The form of what an action asks for. `fs:read:/data` with no resource is opaque, so it cannot skip the resolver. */
export function actionForm(scope: string): ScopeForm {
  if (TAKES_RESOURCE.test(scope)) return scope.startsWith("fs") ? "file" : "network";
  return DOTTED.test(scope) ? "literal" : "opaque";
}

export function parseScopes(scopes: unknown, profile: Profile, classify: typeof formOf = formOf): ScopeSet {
  if (!Array.isArray(scopes) || scopes.length > MAX_SCOPES)
    throw new InputError(`scopes must be an array of at most ${MAX_SCOPES}`);
  const parsed: ScopeSet = {};
  for (const scope of scopes as unknown[]) {
    const form = typeof scope === "string" ? classify(scope, profile) : undefined;
    if (!form) throw new InputError(`${quote(scope)} is not a valid scope; ${advice(scope, profile)}`);
    // An assignment would drop this one name, and Object.fromEntries takes six times as long.
    if (scope === "__proto__") Object.defineProperty(parsed, scope, { value: form, enumerable: true, writable: true });
    else parsed[scope as string] = form;
  }
  return parsed;
}

function advice(scope: unknown, profile: Profile): string {
  if (PROFILES[profile].hasResourceScopes && typeof scope === "string") {
    if (scope.startsWith("fs:")) return "write it as fs:read:/absolute/normal/path or fs:read:*";
    if (scope.startsWith("net:"))
      return "write it as net:egress:host, with *.suffix, a zone or * for the host, in lower case and with no port";
  }
  return !PROFILES[profile].hasOpaqueScopes
    ? "write it as crm.read or crm.*"
    : 'write it as crm.read, crm.* or printable ASCII without space, ", \\ or *';
}

/** Respells the path or host of a scope the way a token must have it. Other scopes are left alone. */
export function normalScope(scope: string): string {
  const [, family, action, resource] = WITH_RESOURCE.exec(scope) ?? [];
  if (resource === undefined || resource === "*") return scope;
  const normal =
    family === "fs"
      ? withSubject(`the scope ${quote(scope)}`, () => pathOf(segmentsOf(resource)))
      : normalHostPattern(resource);
  return normal === undefined ? scope : `${family}:${action}:${normal}`;
}

/** The paths that the file scopes among `scopes` name. */
export function grantedPaths(scopes: readonly string[]): string[] {
  return scopes
    .filter((scope) => scope.startsWith("fs:"))
    .map((scope) => WITH_RESOURCE.exec(scope)?.[3] ?? "")
    .filter(isNormalPath);
}
