import type { Narrow } from "../api/types.js";
import { parseTime } from "../base/time.js";
import type { Config } from "../../service/config/schema.js";
import { parseScopes, type ScopeSet } from "../grant/scope.js";
import { parseZone, parseZones, type Zone } from "../grant/zone.js";

/** The part of the configuration that judgements depend on: `data.settings` in Rego. Each log file holds a copy, so no secret goes here. */
export interface Settings {
  clock_tolerance_s: number;
  clients: Record<string, { enforcer: boolean; acts_for: string[]; narrow?: Narrow }>;
  /** The agents that some client's `acts_for` names exactly. */
  own_clients: Record<string, true>;
  issuers: Record<string, { principals: string[]; scopes: ScopeSet | null; ctx: Record<string, string> }>;
  arguments: Record<string, string[]>;
  zones: Record<string, Zone>;
  local_agents: string[];
  local_hosts: Zone;
  endpoint_exceptions: { principal: string; url: string; expires_at: number; waive: string[]; reason: string }[];
}

export const NO_SETTINGS: Settings = {
  clock_tolerance_s: 0,
  clients: {},
  own_clients: {},
  issuers: {},
  arguments: {},
  zones: {},
  local_agents: [],
  local_hosts: { hosts: [], cidrs: [] },
  endpoint_exceptions: [],
};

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
