import type { Static } from "@sinclair/typebox";
import type { Profile } from "../../core/api/types.js";
import { closed, list, mapOf, object, oneOf, optional } from "../../core/base/schema.js";
import { PROFILES } from "../../core/grant/profile.js";
import { parseScopes } from "../../core/grant/scope.js";
import type { Issuer } from "../../core/keys/issuer.js";
import { openKeySource, type KeyLogger } from "../../core/keys/key-source.js";
import { requireHttp, type Checks } from "../../core/runtime/config-checks.js";
import { keyLocation, name, Pattern } from "../../core/runtime/config-types.js";

const IssuerSchema = object(
  {
    iss: name(),
    profile: oneOf(Object.keys(PROFILES) as Profile[], { default: "intersect-v1" }),
    ...keyLocation,
    algorithms: list(oneOf(["Ed25519", "EdDSA", "ES256", "RS256", "PS256", "HS256"]), {
      minItems: 1,
      default: ["Ed25519", "EdDSA", "ES256"],
    }),
    principals: optional(list(Pattern)),
    scopes: optional(list(name())),
    ctx: mapOf(Pattern, { default: {} }),
    status_uris: list(name(), { default: [] }),
  },
  closed,
);

export const IssuersSection = object({ issuers: list(IssuerSchema, { minItems: 1 }) });
type IssuersConfig = Static<typeof IssuersSection>;

export function checkIssuers({ issuers = [] }: Partial<IssuersConfig>, checks: Checks): void {
  checks.distinct(
    "issuers",
    "iss",
    issuers.map(({ iss }) => iss),
  );
  for (const [index, issuer] of issuers.entries()) {
    checks.keys(["issuers", index], issuer);
    if (issuer.scopes) checks.attempt(["issuers", index, "scopes"], () => parseScopes(issuer.scopes, issuer.profile));
    for (const limit of ["principals", "scopes"] as const) {
      if (issuers.length > 1 && !issuer[limit])
        checks.add(
          ["issuers", index, limit],
          "is required when there are several issuers, so that one cannot grant what is another's",
        );
    }
    checks.each(["issuers", index, "status_uris"], issuer.status_uris, requireHttp);
  }
}

export async function openIssuers(config: IssuersConfig, logger: KeyLogger): Promise<Map<string, Issuer>> {
  const issuers = config.issuers.map(async (issuer): Promise<[string, Issuer]> => {
    const { iss, profile, algorithms, status_uris: statusUris } = issuer;
    return [iss, { iss, profile, algorithms, statusUris, keys: await openKeySource(issuer, logger) }];
  });
  return new Map(await Promise.all(issuers));
}
