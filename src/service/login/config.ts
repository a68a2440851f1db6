import type { Static } from "@sinclair/typebox";
import { InputError } from "../../core/base/errors.js";
import { closed, list, mapOf, object, optional, raw, text, whole } from "../../core/base/schema.js";
import { parseConstraints, requireKnownTypes } from "../../core/grant/constraint.js";
import { parseScopes } from "../../core/grant/scope.js";
import { requireSafeForKeys, type Checks } from "../../core/runtime/config-checks.js";
import { filePath, keyLocation, name, NarrowSchema, Pattern } from "../../core/runtime/config-types.js";

export const MAX_ROOT_TTL_S = 86_400;

const Provider = object(
  {
    iss: name(),
    ...keyLocation,
    audience: list(name(), { minItems: 1 }),
    principal: optional(
      text({ pattern: "\\$\\{[^{}]+\\}", description: "a name with a claim in it, such as acct:${email}" }),
    ),
    principals: optional(list(Pattern)),
    claims: list(name(), { default: [] }),
  },
  closed,
);

const Grant = object(
  {
    providers: optional(list(name(), { minItems: 1 })),
    when: mapOf(raw<string | number | boolean>({ type: ["string", "number", "boolean"] }), { default: {} }),
    to: list(Pattern, { minItems: 1 }),
    scopes: list(name()),
    constraints: NarrowSchema.properties.constraints,
    ctx: mapOf(text(), { default: {} }),
    ttl_s: whole({ minimum: 1, maximum: MAX_ROOT_TTL_S, default: 3600 }),
  },
  closed,
);

const Login = object(
  { issuer: name(), key_file: filePath(), providers: list(Provider, { minItems: 1 }), grants: list(Grant) },
  closed,
);

export const LoginSection = object({ login: optional(Login) });

export type LoginConfig = Static<typeof Login>;
export type ProviderConfig = Static<typeof Provider>;
export type GrantConfig = Static<typeof Grant>;

const FOR_SEVERAL = "is required when there are several providers, so that one cannot speak for another's people";

export const hasOwnKeys = ({ jwks, jwks_file: file, jwks_uri: uri }: ProviderConfig): boolean =>
  (jwks ?? file ?? uri) !== undefined;

export function checkLogin(
  { login, issuers }: { login?: LoginConfig; issuers?: { iss: string; profile: string }[] },
  checks: Checks,
): void {
  if (!login) return;
  const { providers, grants } = login;
  if (issuers && !issuers.some(({ iss, profile }) => iss === login.issuer && profile === "intersect-v1"))
    checks.add(["login", "issuer"], "must be the iss of one of issuers, with the profile intersect-v1");
  const names = providers.map(({ iss }) => iss);
  for (const [index, provider] of providers.entries()) {
    const path = ["login", "providers", index];
    if (names.indexOf(provider.iss) < index) checks.add([...path, "iss"], "is that of an earlier provider");
    if (hasOwnKeys(provider)) checks.keys(path, provider);
    else checks.attempt([...path, "iss"], () => requireSafeForKeys(provider.iss));
    if (providers.length > 1 && provider.principal !== undefined && !provider.principals)
      checks.add([...path, "principals"], FOR_SEVERAL);
  }
  for (const [index, grant] of grants.entries()) {
    const path = ["login", "grants", index];
    if (providers.length > 1 && !grant.providers) checks.add([...path, "providers"], FOR_SEVERAL);
    checks.each([...path, "providers"], grant.providers, (iss) => {
      if (!names.includes(iss)) throw new InputError("no provider has this iss");
    });
    checks.attempt([...path, "scopes"], () => parseScopes(grant.scopes, "intersect-v1"));
    checks.attempt([...path, "constraints"], () =>
      requireKnownTypes(parseConstraints(grant.constraints, "intersect-v1")),
    );
  }
}
