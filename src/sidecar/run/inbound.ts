import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { AgentCard } from "@a2a-js/sdk";
import { Router } from "express";
import { sha256 } from "../../core/base/encoding.js";
import { messageOf, Unavailable, withSubject } from "../../core/base/errors.js";
import { readKey } from "../../core/keys/parse-keys.js";
import { listen, type Listener } from "../../core/listen/listener.js";
import { guardServer } from "../../sdk/a2a/server.js";
import { AgentCalls } from "../a2a/agent-calls.js";
import { AgentLink, fetchAgentCard } from "../a2a/agent-link.js";
import { a2aInterfaces } from "../a2a/interfaces.js";
import { RemoteAgent } from "../a2a/remote-agent.js";
import type { PushUrls } from "../egress/push-urls.js";
import { jsonBodies } from "../http/bodies.js";
import { sendJson } from "../http/respond.js";
import { readIfGiven } from "../setup/config.js";
import type { SidecarMetrics } from "../setup/metrics.js";
import { Owners } from "../tasks/owners.js";
import { createApp } from "./apps.js";
import type { SidecarParts } from "./parts.js";
import type { Readiness } from "./readiness.js";

const A2A_PATH = "/a2a";
const RETRY_MS = 250;

export interface Inbound extends Listener {
  /** Resolves once the agent's card has been read, and is served. */
  serving: Promise<void>;
}

interface InboundParts extends SidecarParts {
  pushUrls: PushUrls;
  readiness: Readiness;
  metrics: SidecarMetrics;
}

async function guardedRoutes(parts: InboundParts, owners: Owners, card: AgentCard, publicUrl: string): Promise<Router> {
  const { config, gate, tasks, pushUrls, reporter } = parts;
  const { agent, narrow, scopes, login } = config;
  const maxBytes = config.max_message_mb << 20;
  const calls = new AgentCalls(new AgentLink(agent.url, card, maxBytes), reporter, login);
  const remote = new RemoteAgent({ gate, calls, card, url: publicUrl + A2A_PATH, tasks, owners, pushUrls });
  const guard = await guardServer(gate, remote, {
    narrow,
    scopes,
    login,
    cardKey: agent.card_key_file === undefined ? undefined : readKey(agent.card_key_file),
    certificate: readIfGiven(config.certificate_file),
    webhookHosts: config.webhook_hosts,
    onRefusal: (refusal) => reporter.refused("inbound", refusal),
  });
  // A proxy in front may strip the path of `public_url`, or leave it.
  const prefix = new URL(publicUrl).pathname.replace(/\/$/, "").replace(/[^\w/-]/g, "\\$&");
  return Router()
    .use(guard.middleware)
    .use([...new Set([prefix + A2A_PATH, A2A_PATH])], a2aInterfaces(guard, jsonBodies(maxBytes)));
}

/** What other agents call. It listens at once, and serves the agent when that is up, since containers start in any order. */
export async function startInbound(parts: InboundParts): Promise<Inbound> {
  const { config, reporter, readiness, metrics } = parts;
  const file = join(config.state_dir, `owners-${sha256(config.agent.id).slice(0, 16)}.jsonl`);
  const owners = withSubject("state_dir must be a directory that the sidecar can write", () => new Owners(file));
  let guarded: Router | undefined;
  const app = createApp(reporter.logger, "see /.well-known/agent-card.json", (made) =>
    made
      .get("/healthz", (_, response) => sendJson(response, 200, { status: "ok" }))
      .get("/readyz", async (_, response) => {
        await readiness.require();
        sendJson(response, 200, { status: "ok" });
      })
      .get("/metrics", async (_, response) => {
        response.type(metrics.registry.contentType).end(await metrics.registry.metrics());
      })
      .use((request, response, next) => {
        reporter.received("inbound");
        if (!guarded) throw new Unavailable("The agent has not started; try again shortly");
        guarded(request, response, next);
      }),
  );
  const listener = await listen({ express: app, handle: app }, config, reporter.logger);
  const publicUrl = (config.public_url ?? listener.url).replace(/\/+$/, "");

  const serve = async (): Promise<void> => {
    let lastCause: string | undefined;
    while (!guarded) {
      try {
        const card = await fetchAgentCard(config.agent.url);
        guarded = await guardedRoutes(parts, owners, card, publicUrl);
        readiness.serving(card);
      } catch (error) {
        if (messageOf(error) !== lastCause) reporter.logger.warn({ cause: messageOf(error) }, "waiting for the agent");
        lastCause = messageOf(error);
        await sleep(RETRY_MS);
      }
    }
  };
  return { ...listener, serving: serve() };
}
