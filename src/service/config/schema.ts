import type { Static } from "@sinclair/typebox";
import type { Problem } from "../../core/base/schema-errors.js";
import { closed, object, oneOf, raw } from "../../core/base/schema.js";
import { ApprovalsSection, checkApprovals } from "../approvals/config.js";
import { checkLog, LogSection } from "../audit/config.js";
import { checkEndpoints, EndpointSection } from "../endpoint/config.js";
import { checkListen, ListenSection } from "../../core/listen/config.js";
import { checkLogin, LoginSection } from "../login/config.js";
import { Checks } from "../../core/runtime/config-checks.js";
import { checkStore, StoreSection } from "../state/config.js";
import { AgentsSection, checkAgents } from "../trust/agents.js";
import { checkClients, ClientsSection } from "../trust/clients.js";
import { checkIssuers, IssuersSection } from "../trust/issuers.js";
import { checkPolicySettings, PolicySection } from "./policy.js";

export const ConfigSchema = object(
  {
    version: oneOf([1], { default: 1 }),
    workers: raw<number | "auto">({
      type: ["integer", "string"],
      minimum: 1,
      maximum: 256,
      pattern: "^auto$",
      description: "a number or auto",
      default: 1,
    }),
    log_level: oneOf(["debug", "info", "warn", "error", "silent"], { default: "info" }),
    ...ListenSection.properties,
    ...StoreSection.properties,
    ...LogSection.properties,
    ...ClientsSection.properties,
    ...IssuersSection.properties,
    ...AgentsSection.properties,
    ...EndpointSection.properties,
    ...PolicySection.properties,
    ...ApprovalsSection.properties,
    ...LoginSection.properties,
  },
  closed,
);

export type Config = Static<typeof ConfigSchema>;

/** What a schema cannot say about a configuration. */
export function checkConfig(config: Partial<Config>): Problem[] {
  const checks = new Checks();
  for (const check of [
    checkListen,
    checkStore,
    checkLog,
    checkClients,
    checkIssuers,
    checkAgents,
    checkEndpoints,
    checkPolicySettings,
    checkApprovals,
    checkLogin,
  ])
    check(config, checks);
  return checks.problems;
}
