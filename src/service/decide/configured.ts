import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import { ChainMemory } from "../../core/chain/memory.js";
import { ChainVerifier } from "../../core/chain/verifier.js";
import type { Issuer } from "../../core/keys/issuer.js";
import type { KeySource } from "../../core/keys/key-source.js";
import type { Bundle } from "../../core/policy/bundle.js";
import { Policy } from "../../core/policy/policy.js";
import { Resolver } from "../../core/resolve/resolver.js";
import { Notifier } from "../approvals/notify.js";
import { Masker } from "../audit/mask.js";
import type { Config } from "../config/schema.js";
import { settingsOf } from "../config/settings.js";
import { EndpointInspector } from "../endpoint/inspector.js";
import { openLogin, type Login } from "../login/login.js";
import { readSinkTarget, type SinkTarget } from "../shipping/sink.js";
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
  readonly sink: SinkTarget | undefined;
  readonly login: Login | undefined;
  /** Ends its background work, but for that of `statuses`. Requests that still hold it can finish. */
  close(): void;
}

/** Nothing of `earlier` is kept that it allowed: its status lists are held to the new keys at each use. */
export async function configure(
  config: Config,
  bundle: Bundle,
  logger: Logger,
  earlier?: Configured,
): Promise<Configured> {
  const sources: (Pick<KeySource, "close"> | undefined)[] = [];
  const close = (): void => {
    for (const source of sources.splice(0)) source?.close?.();
  };
  const opening = [
    openIssuers(config, logger).then((opened) => {
      sources.push(...[...opened.values()].map(({ keys }) => keys));
      return opened;
    }),
    ListedAgents.open(config.agents, logger).then(keptIn(sources)),
    EndpointInspector.open(config, logger).then(keptIn(sources)),
  ] as const;
  try {
    await Promise.allSettled(opening);
    const [issuers, agents, endpoints] = await Promise.all(opening);
    const login = config.login && (await openLogin(config.login, issuers, config.clock_tolerance_s, logger));
    sources.push(login?.providers);
    const memory = new ChainMemory();
    const settings = settingsOf(config);
    // The log starts a file for each new object.
    const same = isDeepStrictEqual(settings, earlier?.policy.settings) ? earlier?.policy.settings : undefined;
    return {
      config,
      policy: new Policy(bundle, same ?? settings, {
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
      masker: new Masker(config.decision_log.mask),
      notifier: new Notifier(config.approvals.notify_url, logger),
      sink: readSinkTarget(config.decision_log),
      login,
      statuses: earlier?.statuses ?? new StatusLists(config.clock_tolerance_s),
      close,
    };
  } catch (error) {
    close();
    throw error;
  }
}

function keptIn(sources: unknown[]): <Source>(source: Source) => Source {
  return (source) => {
    sources.push(source);
    return source;
  };
}

/** The same under another policy. Verified chains stay known, and the old policy's verdicts do not. */
export function withPolicy(configured: Configured, bundle: Bundle): Configured {
  return { ...configured, policy: new Policy(bundle, configured.policy.settings, configured.policy.options) };
}
