import type { Static } from "@sinclair/typebox";
import { InputError } from "../../core/base/errors.js";
import { closed, list, mapOf, object, oneOf, optional, whole } from "../../core/base/schema.js";
import { parseTime } from "../../core/base/time.js";
import { actionForm, formOf } from "../../core/grant/scope.js";
import { parseZone } from "../../core/grant/zone.js";
import { ENDPOINT_CODES } from "../../core/policy/gates.js";
import { requireHttp, type Checks } from "../runtime/config-checks.js";
import { ExactName, filePath, name, Pattern } from "../runtime/config-types.js";

// The part of the configuration that the judge reads. The judge is in core, which knows no configuration.

const EndpointException = object(
  {
    principal: ExactName,
    url: name(),
    expires: name(),
    waive: list(oneOf(ENDPOINT_CODES), { minItems: 1 }),
    reason: name(),
  },
  closed,
);

export const PolicySection = object({
  policy_dir: optional(filePath()),
  policy_bundle: optional(filePath()),
  clock_tolerance_s: whole({ minimum: 0, maximum: 3600, default: 5 }),
  arguments: mapOf(list(name()), { default: {} }),
  local_agents: list(Pattern, { default: [] }),
  local_hosts: list(name(), { default: ["localhost", "127.0.0.0/8", "::1/128"] }),
  filesystem_roots: list(filePath(), { default: [] }),
  zones: mapOf(list(name()), { default: {} }),
  endpoint_exceptions: list(EndpointException, { default: [] }),
  time_zones: list(name(), { default: [] }),
});

export function checkPolicySettings(config: Partial<Static<typeof PolicySection>>, checks: Checks): void {
  const { zones = {} } = config;
  checks.atMostOne([], config, ["policy_dir", "policy_bundle"]);
  for (const scope of Object.keys(config.arguments ?? {})) {
    if (actionForm(scope) === "opaque" && formOf(scope, "intersect-v1") !== "opaque")
      checks.add(["arguments", scope], "must be the scope of one action, such as crm.read or fs:read");
  }
  for (const [name, members] of Object.entries(zones)) {
    if (!/^[a-z][a-z0-9_-]*$/.test(name))
      checks.add(["zones", name], "must be named with one lower-case word, so that it cannot be mistaken for a host");
    checks.each(["zones", name], members, (member) => {
      if (Object.hasOwn(zones, member)) throw new InputError("zones do not nest; list that zone's members here");
      parseZone([member]);
    });
  }
  checks.each(["local_hosts"], config.local_hosts, (member) => parseZone([member]));
  checks.each(["time_zones"], config.time_zones, (timeZone) => new Intl.DateTimeFormat("en", { timeZone }));
  for (const [index, { url, expires }] of (config.endpoint_exceptions ?? []).entries()) {
    checks.attempt(["endpoint_exceptions", index, "url"], () => requireHttp(url));
    checks.attempt(["endpoint_exceptions", index, "expires"], () => parseTime(expires));
  }
}
