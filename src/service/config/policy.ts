import type { Static } from "@sinclair/typebox";
import { isLoopback } from "../../core/base/download.js";
import { InputError } from "../../core/base/errors.js";
import { closed, list, mapOf, object, oneOf, optional, whole } from "../../core/base/schema.js";
import { parseTime } from "../../core/base/time.js";
import { actionForm, formOf } from "../../core/grant/scope.js";
import { parseZone } from "../../core/grant/zone.js";
import { readVerifyingKeys } from "../../core/keys/parse-keys.js";
import { ENDPOINT_CODES } from "../../core/policy/gates.js";
import { requireHttp, type Checks } from "../../core/runtime/config-checks.js";
import { ExactName, filePath, isUrl, name, Pattern } from "../../core/runtime/config-types.js";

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
  policy_bundle: optional(filePath({ mayBeUrl: true })),
  policy_keys_file: optional(filePath()),
  policy_poll_s: whole({ minimum: 1, maximum: 86_400, default: 10 }),
  clock_tolerance_s: whole({ minimum: 0, maximum: 3600, default: 5 }),
  arguments: mapOf(list(name()), { default: {} }),
  local_agents: list(Pattern, { default: [] }),
  local_hosts: list(name(), { default: ["localhost", "127.0.0.0/8", "::1/128"] }),
  filesystem_roots: list(filePath(), { default: [] }),
  zones: mapOf(list(name()), { default: {} }),
  endpoint_exceptions: list(EndpointException, { default: [] }),
  time_zones: list(name(), { default: [] }),
});

function checkPolicySource(config: Partial<Static<typeof PolicySection>>, checks: Checks): void {
  const { policy_bundle: bundle, policy_keys_file: keysFile } = config;
  checks.atMostOne([], config, ["policy_dir", "policy_bundle"]);
  if (keysFile !== undefined) {
    if (bundle === undefined) checks.add(["policy_keys_file"], "needs policy_bundle, since only a bundle is signed");
    checks.attempt(["policy_keys_file"], () => readVerifyingKeys(keysFile));
  }
  if (bundle === undefined || !isUrl(bundle)) return;
  if (keysFile === undefined) checks.add(["policy_bundle"], "is a URL, so it needs policy_keys_file");
  checks.attempt(["policy_bundle"], () => {
    const url = requireHttp(bundle);
    if (url.protocol !== "https:" && !isLoopback(url))
      throw new InputError("a bundle must come over https, or from loopback");
    if (url.username !== "" || url.password !== "") throw new InputError("it cannot have a user name or password");
  });
}

export function checkPolicySettings(config: Partial<Static<typeof PolicySection>>, checks: Checks): void {
  const { zones = {} } = config;
  checkPolicySource(config, checks);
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
