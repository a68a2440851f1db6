import type { Logger } from "pino";
import { ChainMemory } from "../../core/chain/memory.js";
import { ChainVerifier } from "../../core/chain/verifier.js";
import type { Issuer } from "../../core/keys/issuer.js";
import type { Bundle } from "../../core/policy/bundle.js";
import { Policy } from "../../core/policy/policy.js";
import { Resolver } from "../../core/resolve/resolver.js";
import { Notifier } from "../approvals/notify.js";
import { Masker } from "../audit/mask.js";
import type { Config } from "../config/schema.js";
import { settingsOf } from "../config/settings.js";
import { EndpointInspector } from "../endpoint/inspector.js";
import { openLogin, type Login } from "../login/login.js";
import { StatusLists } from "../status/status-lists.js";
import { ListedAgents } from "../trust/agents.js";
import { Clients } from "../trust/clients.js";
import { openIssuers } from "../trust/issuers.js";

/** All that depends on the configuration and the policy. A request takes one of these and keeps it to its end. */
export interface Configured {
  readonly config: Config;
  readonly policy: Policy;
  readonly clients: Clients;
  readonly issuers: ReadonlyMap<string, Issuer>;
  readonly agents: ListedAgents;
  readonly memory: ChainMemory;
  readonly chains: ChainVerifier;
  readonly resolver: Resolver;
  readonly endpoints: EndpointInspector;
  readonly statuses: StatusLists;
  readonly masker: Masker;
  readonly notifier: Notifier;
  readonly login: Login | undefined;
  /** Ends its background work. Requests that still hold it can finish. */
  close(): void;
}

export async function configure(config: Config, bundle: Bundle, logger: Logger): Promise<Configured> {
  const [issuers, agents, endpoints] = await Promise.all([
    openIssuers(config, logger),
    ListedAgents.open(config.agents, logger),
    EndpointInspector.open(config, logger),
  ]);
  const login = config.login && (await openLogin(config.login, issuers, config.clock_tolerance_s, logger));
  const memory = new ChainMemory();
  const statuses = new StatusLists(config.clock_tolerance_s);
  return {
    config,
    policy: new Policy(bundle, settingsOf(config), {
      memory,
      print: (line) => logger.debug({ line }, "a rule printed"),
    }),
    clients: new Clients(config.clients),
    issuers,
    agents,
    memory,
    chains: new ChainVerifier(issuers, memory),
    resolver: new Resolver(config.filesystem_roots, Object.keys(config.zones)),
    endpoints,
    statuses,
    masker: new Masker(config.decision_log.mask),
    notifier: new Notifier(config.approvals.notify_url, logger),
    login,
    close() {
      login?.providers.close();
      statuses.close();
      agents.close();
      endpoints.close();
      for (const { keys } of issuers.values()) keys.close?.();
    },
  };
}

/** The same under another policy. Verified chains stay known, and the old policy's verdicts do not. */
export function withPolicy(configured: Configured, bundle: Bundle): Configured {
  return { ...configured, policy: new Policy(bundle, configured.policy.settings, configured.policy.options) };
}
