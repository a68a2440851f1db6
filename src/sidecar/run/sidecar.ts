import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../core/base/errors.js";
import { readKey } from "../../core/keys/parse-keys.js";
import type { Logger } from "../../core/runtime/logger.js";
import { readSecret } from "../../core/runtime/secret.js";
import { Hopgate } from "../../sdk/hopgate.js";
import { Destinations } from "../egress/destinations.js";
import { readIfGiven, type SidecarConfig } from "../setup/config.js";
import { SidecarMetrics } from "../setup/metrics.js";
import { Reporter } from "../setup/reporter.js";
import { RunningTasks } from "../tasks/running-tasks.js";
import { startInbound } from "./inbound.js";
import { startOutbound } from "./outbound.js";
import { Readiness } from "./readiness.js";

const DRAIN_POLL_MS = 50;
const TOKEN_REFUSED = [401, 403];

export interface Sidecar {
  /** Takes no more tasks, and resolves when those that are running have ended or `drain_s` is up. */
  stop(): Promise<void>;
}

export async function startSidecar(config: SidecarConfig, logger: Logger): Promise<Sidecar> {
  const { service, agent } = config;
  const token = readSecret(service.token_file, service.token_env) as string;
  const identity = { id: agent.id, key: readKey(agent.key_file) };
  const gate = new Hopgate({ url: service.url, token, ca: readIfGiven(service.ca_file), agent: identity });
  const tasks = new RunningTasks(config.max_tasks);
  const metrics = new SidecarMetrics(tasks);
  const destinations = new Destinations();
  const parts = { config, gate, token, tasks, destinations, reporter: new Reporter(logger, metrics) };
  const readiness = new Readiness(parts);

  // A service that is down may come up. One that refuses the token will go on doing so.
  const outage = await readiness.checkService();
  if (TOKEN_REFUSED.includes(outage?.status ?? 0))
    throw new InputError(`the service does not take the sidecar's token: ${outage?.message}`);
  const outbound = await startOutbound(parts);
  const inbound = await startInbound({ ...parts, pushUrls: outbound.pushUrls, readiness, metrics });
  for (const url of [service.url, agent.url, inbound.url, outbound.url]) destinations.reserve(url);
  void inbound.serving.then(() => logger.info({ url: inbound.url, outbound: outbound.url }, "listening"));

  return {
    async stop() {
      readiness.stop();
      tasks.stop();
      // Both sides stay open meanwhile: a running task needs its tools, its renewals and its sender's questions.
      const deadline = performance.now() + 1000 * config.drain_s;
      while (tasks.running > 0 && performance.now() < deadline) await sleep(DRAIN_POLL_MS);
      if (tasks.running > 0) logger.warn({ tasks: tasks.running }, "drain_s is up, and tasks are still running");
      await Promise.all([inbound.close(), outbound.close()]);
    },
  };
}
