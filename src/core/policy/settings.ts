import type { Narrow } from "../api/types.js";
import type { ScopeSet } from "../grant/scope.js";
import type { Zone } from "../grant/zone.js";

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
