import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { AgentCard, Message, SendMessageRequest } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore, type AgentExecutor } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express, { type Express } from "express";
import { messageOf } from "../core/base/errors.js";
import { guardServer } from "../sdk/a2a/index.js";
import type { Hopgate } from "../sdk/index.js";
import type { Certificate } from "./certificates.js";

export interface Site {
  url: string;
  app: Express;
  server: Server;
}

/** An HTTPS server on loopback. `host` is a name under .localhost. */
export async function openSite(host: string, certificate: Certificate): Promise<Site> {
  const app = express();
  const server = createServer(certificate, app).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { url: `https://${host}:${(server.address() as AddressInfo).port}`, app, server };
}

export const textOf = ({ parts }: Message): string =>
  parts.map(({ content }) => (content?.$case === "text" ? content.value : "")).join("");

export const requestOf = (text: string): SendMessageRequest =>
  SendMessageRequest.fromJSON({ message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }] } });

export interface AgentSetup {
  name: string;
  site: Site;
  /** Where the card says that tasks go, if not to `site`. */
  endpoint?: string;
  /** Undefined for an agent that runs without hopgate. */
  gate: Hopgate | undefined;
  advertises?: string[];
  answer: (task: string) => Promise<string>;
}

/** Serves an ordinary A2A agent, made with the official SDK. */
export async function mountAgent({
  name,
  site,
  endpoint = site.url,
  gate,
  advertises,
  answer,
}: AgentSetup): Promise<void> {
  const card = AgentCard.fromJSON({
    name,
    description: `The demo's ${name}`,
    version: "1.0.0",
    supportedInterfaces: [{ url: `${endpoint}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming: true },
    skills: [{ id: name, name, description: name, tags: advertises }],
  });
  const executor: AgentExecutor = {
    async execute({ userMessage }, bus) {
      const text = await answer(textOf(userMessage)).catch(
        (error: unknown) => `${name} stopped: ${(error as Error).name}: ${messageOf(error)}`,
      );
      bus.publish(
        AgentEvent.message(Message.fromJSON({ messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] })),
      );
      bus.finished();
    },
    cancelTask: () => Promise.resolve(),
  };
  const handler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  const guard = gate && (await guardServer(gate, handler, { scopes: advertises }));
  if (guard) site.app.use(guard.middleware);
  site.app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: handler }));
  site.app.use(
    "/a2a",
    jsonRpcHandler({ requestHandler: guard?.jsonRpc ?? handler, userBuilder: UserBuilder.noAuthentication }),
  );
}
