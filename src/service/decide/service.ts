import { DecisionLog } from "../audit/decision-log.js";
import { recoverRevocations } from "../audit/past-revocations.js";
import type { Issuer } from "../../core/chain/chain.js";
import { ListedAgents } from "../trust/agents.js";
import { ChainVerifier } from "../../core/chain/verifier.js";
import { InputError } from "../../core/base/errors.js";
import type { Logger } from "../runtime/logger.js";
import { openIssuers } from "../trust/issuers.js";
import type { Config } from "../config/schema.js";
import { EndpointInspector } from "../endpoint/inspector.js";
import type { Bundle } from "../../core/policy/bundle.js";
import { Policy } from "../../core/policy/policy.js";
import { settingsOf } from "../../core/policy/settings.js";
import { Resolver } from "../../core/resolve/resolver.js";
import type { IdentifiedStore } from "../state/identify.js";
import { Ledger } from "../state/ledger.js";
import { keepSwept, openStore } from "../state/open.js";
import { Statuses } from "../status/status-lists.js";
import { LOSS_REMEDY, type Store } from "../state/store.js";

/** Everything that one worker decides with. */
export interface Service {
  /** Replaced when the policy is edited. Its cached verdicts go with it. */
  policy: Policy;
  readonly config: Config;
  readonly issuers: ReadonlyMap<string, Issuer>;
  readonly chains: ChainVerifier;
  readonly agents: ListedAgents;
  readonly resolver: Resolver;
  readonly endpoints: EndpointInspector;
  readonly statuses: Statuses;
  readonly store: Store;
  readonly ledger: Ledger;
  readonly log: DecisionLog;
  close(): Promise<void>;
}

/** What a worker is started with. */
export interface Assignment {
  config: Config;
  store: IdentifiedStore;
  /** Names the worker's chain of log files. A replacement takes over its predecessor's. */
  slot: number;
  bundle: Bundle;
}

export async function openService(
  { config, store: identity, slot, bundle }: Assignment,
  logger: Logger,
): Promise<Service> {
  const settings = settingsOf(config);
  const [issuers, agents, endpoints, store] = await Promise.all([
    openIssuers(config, logger),
    ListedAgents.open(config.agents, logger),
    EndpointInspector.open(config, logger),
    openStore(config, identity, logger),
  ]);
  const log = await DecisionLog.open(config, slot, settings, logger);
  await restoreFromLog(config.state_dir, store, logger);
  const statuses = new Statuses(config.clock_tolerance_s);
  const stopSweeping = keepSwept(store, logger);
  return {
    policy: new Policy(bundle, settings),
    config,
    issuers,
    chains: new ChainVerifier(issuers),
    agents,
    resolver: new Resolver(config.filesystem_roots, Object.keys(config.zones)),
    endpoints,
    statuses,
    store,
    ledger: new Ledger(store),
    log,
    async close() {
      stopSweeping();
      statuses.close();
      agents.close();
      endpoints.close();
      for (const { keys } of issuers.values()) keys.close?.();
      await Promise.all([log.close(), store.close()]);
    },
  };
}

async function restoreFromLog(stateDir: string, store: Store, logger: Logger): Promise<void> {
  const { restored, unrecoverable } = await recoverRevocations(stateDir, store);
  if (restored > 0)
    logger.warn({ count: restored }, "the store lacked revocations that the log has, and they are put back");
  if (unrecoverable.length > 0)
    throw new InputError(
      `the store is older than the log, and the files that held its missing revocations are gone; put those files back, ${LOSS_REMEDY}`,
    );
}

export function canDecide({ log, store }: Service): boolean {
  try {
    log.requireWritable();
    store.revocations();
    return true;
  } catch {
    return false;
  }
}
