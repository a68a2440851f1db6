import { parseTime } from "../../core/base/time.js";
import { parseScopes } from "../../core/grant/scope.js";
import { parseZone, parseZones } from "../../core/grant/zone.js";
import type { Settings } from "../../core/policy/settings.js";
import type { Config } from "./schema.js";

export function settingsOf(config: Config): Settings {
  return {
    clock_tolerance_s: config.clock_tolerance_s,
    clients: Object.fromEntries(
      config.clients.map(({ id, enforcer, acts_for, narrow }) => [id, { enforcer, acts_for, narrow }]),
    ),
    own_clients: Object.fromEntries(
      config.clients.flatMap(({ acts_for: names }) =>
        names.filter((name) => !name.endsWith("*")).map((name) => [name, true]),
      ),
    ),
    issuers: Object.fromEntries(
      config.issuers.map(({ iss, profile, principals = ["*"], scopes, ctx }) => [
        iss,
        { principals, scopes: scopes ? parseScopes(scopes, profile) : null, ctx },
      ]),
    ),
    arguments: config.arguments,
    zones: parseZones(config.zones),
    local_agents: config.local_agents,
    local_hosts: parseZone(config.local_hosts),
    endpoint_exceptions: config.endpoint_exceptions.map(({ expires, url, ...rest }) => ({
      ...rest,
      url: new URL(url).href,
      expires_at: parseTime(expires),
    })),
  };
}
