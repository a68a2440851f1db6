import { InputError } from "../../core/base/errors.js";
import type { Bundle } from "../../core/policy/bundle.js";
import { DecisionLog } from "../audit/decision-log.js";
import { recoverRevocations } from "../audit/past-revocations.js";
import type { Records } from "../audit/reader.js";
import type { Config } from "../config/schema.js";
import type { Logger } from "../../core/runtime/logger.js";
import { Shipping } from "../shipping/shipping.js";
import type { IdentifiedStore } from "../state/identify.js";
import { Ledger } from "../state/ledger.js";
import { keepSwept, openStore } from "../state/open.js";
import { LOSS_REMEDY, type Store } from "../state/store.js";
import { configure, type Configured } from "./configured.js";

/** Everything that one worker decides with. */
export interface Service {
  /** Replaced whole when the policy or the configuration changes. The rest lasts as long as the worker. */
  configured: Configured;
  readonly store: Store;
  readonly ledger: Ledger;
  readonly log: DecisionLog;
  readonly shipping: Shipping;
  readonly records: Records;
  close(): Promise<void>;
}

/** What a worker is started with. */
export interface Assignment {
  config: Config;
  store: IdentifiedStore;
  /** Names the worker's chain of log files. A replacement takes over its predecessor's. */
  slot: number;
  workers: number;
  bundle: Bundle;
}

export async function openService(
  { config, store: identity, slot, workers, bundle }: Assignment,
  logger: Logger,
): Promise<Service> {
  const [configured, store] = await Promise.all([
    configure(config, bundle, logger),
    openStore(config, identity, logger),
  ]);
  const log = await DecisionLog.open(config.state_dir, config.decision_log, slot, configured.policy.settings, logger);
  await restoreFromLog(config.state_dir, store, logger);
  const shipping = await Shipping.open(config, configured.sink, log, { slot, workers }, logger);
  const stopSweeping = keepSwept(store, logger);
  const service: Service = {
    configured,
    store,
    ledger: new Ledger(store),
    log,
    shipping,
    records: shipping.records,
    async close() {
      stopSweeping();
      service.configured.close();
      service.configured.statuses.close();
      await Promise.all([log.close().then(() => shipping.close()), store.close()]);
    },
  };
  return service;
}

/** Requests that are under way finish under the one that they took. */
export function switchTo(service: Service, next: Configured): void {
  const { config, statuses, sink } = next;
  service.configured.close();
  service.configured = next;
  statuses.toleranceS = config.clock_tolerance_s;
  service.log.limits = config.decision_log;
  service.shipping.sinkTo(sink);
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
