// Agents made with the official A2A SDK, on loopback. Each is closed when its test ends.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { AgentCard, SendMessageRequest, Task, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { guardClient, guardServer, withGrant } from "../../dist/sdk/a2a/index.js";
import { Hopgate } from "../../dist/sdk/index.js";
import { afterThisTest } from "./lifecycle.js";
import { listening } from "./machine.js";
import { TOKENS } from "./service.js";
import { newAgent } from "./tokens.js";

export const URI = "urn:hopgate:agent:v1";
export const CARD = "/.well-known/agent-card.json";
export const IN_BACKGROUND = { configuration: { returnImmediately: true } };

export const gateOf = ({ url }, { id, key }) =>
  new Hopgate({ url, token: TOKENS.runtime, agent: { id, key: key.privateJwk }, timeoutMs: 2000 });
export const paramsOf = ({ text = "Hello", configuration, ...members } = {}) => ({
  message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], ...members },
  configuration,
});
export const messageOf = (members) => SendMessageRequest.fromJSON(paramsOf(members));
export const said = ({ status }) => JSON.parse(status.message.parts[0].content.value);
export const cardAt = async (url, headers = { "a2a-version": "1.0" }) => (await fetch(url + CARD, { headers })).json();

export async function post(url, body, headers) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", "a2a-version": "1.0", ...headers },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  const text = await response.text();
  return { status: response.status, headers: response.headers, text, ...(text.startsWith("{") && JSON.parse(text)) };
}
export const rpc = (url, method, params, headers) => post(url, { jsonrpc: "2.0", id: 1, method, params }, headers);

export async function serve(server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => undefined)));
  afterThisTest(() => [server.close(), sockets.forEach((socket) => socket.destroy())]);
  return listening(server);
}

/** `seen` has every request. */
export async function openHost(tls) {
  const [app, seen] = [express(), []];
  app.use(({ method, url, headers }, _, next) => [seen.push({ method, url, headers }), next()]);
  const port = await serve(tls ? createTlsServer(tls, app) : createServer(app));
  return { app, seen, port, url: tls ? `https://localhost:${port}` : `http://127.0.0.1:${port}` };
}

/**
 * Behind `guardServer` if there is a `service`. `work` and `cancel` get `use(scope)`, which gives "ok" or a denial's code;
 * what they return is what the task `said`.
 */
export async function startAgent(service, given = {}) {
  const { identity = newAgent(), work = () => "done", cancel = () => "cancelled", path = "", ...rest } = given;
  const { host = await openHost(), publicUrl = host.url + path, store = new InMemoryTaskStore(), ...more } = rest;
  const { versions = ["1.0"], bindings = ["JSONRPC", "HTTP+JSON"], card: members, userBuilder, ...options } = more;
  const gate = service && gateOf(service, identity);
  const use = async (scope) => {
    const result = await gate.tool({ scope }, () => "ok")({});
    return result.denied ? result.reasons[0].code : result;
  };
  const agent = { ...identity, url: host.url + path, host, gate, requests: [] };
  const report = (bus, taskId, contextId, state, value) => {
    const message = { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text: JSON.stringify(value ?? null) }] };
    const event = TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state, message } });
    bus.publish(AgentEvent.statusUpdate(event));
  };
  const executor = {
    async execute(request, bus) {
      const { taskId, contextId } = request;
      agent.requests.push(request);
      bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } })));
      const tell = (value) => report(bus, taskId, contextId, "TASK_STATE_WORKING", value);
      report(bus, taskId, contextId, "TASK_STATE_COMPLETED", await work({ gate, use, request, tell }));
    },
    cancelTask: async (taskId, bus) => report(bus, taskId, "", "TASK_STATE_CANCELED", await cancel({ use })),
  };
  const card = AgentCard.fromJSON({
    name: "Clerk",
    description: "Works in Zürich",
    version: "1.0.0",
    supportedInterfaces: versions.flatMap((protocolVersion) =>
      bindings.map((protocolBinding) => ({
        url: `${publicUrl}/${protocolBinding === "JSONRPC" ? "rpc" : "rest"}`,
        protocolBinding,
        protocolVersion,
      })),
    ),
    capabilities: { streaming: true, pushNotifications: true, extendedAgentCard: true },
    ...members,
  });
  const extended = async () => ({ ...card, name: "Extended" });
  const handler = new DefaultRequestHandler(card, store, executor, undefined, undefined, undefined, extended);
  const guard = gate && (await guardServer(gate, handler, options));
  const legacyCompat = { enabled: versions.includes("0.3") };
  const common = { userBuilder: userBuilder ?? UserBuilder.noAuthentication, legacyCompat };
  if (guard) host.app.use(guard.middleware);
  else host.app.use(path + CARD, agentCardHandler({ agentCardProvider: handler }));
  host.app.use(`${path}/rpc`, jsonRpcHandler({ requestHandler: guard?.jsonRpc ?? handler, ...common }));
  host.app.use(`${path}/rest`, restHandler({ requestHandler: guard?.rest ?? handler, ...common }));
  return agent;
}

/** A `guardClient` of `to` with a root of its own. `under(claims)` is the same client with another root. */
export async function callerOf(service, to, { identity = newAgent(), ...options } = {}) {
  const gate = gateOf(service, identity);
  const client = await guardClient(gate, options).createFromUrl(`${to.url}/`);
  const granting = (grant, more) => withGrant({ to: to.id, scopes: ["crm.read"], ...grant }, more);
  const under = (claims) => {
    const root = service.chain.grant(["crm.*", "docs.*", "fs:read:*", "jobs.*", "net:egress:*", "task:delegate"], {
      to: identity,
      claims,
    });
    const run = (work) => gate.run({ chain: root.tokens }, work);
    return {
      ...identity,
      client,
      root,
      run,
      under,
      granting,
      send: (grant, members, more) => run(() => client.sendMessage(messageOf(members), granting(grant, more))),
      stream: (grant, members) => run(() => client.sendMessageStream(messageOf(members), granting(grant))),
      call: (method, params, more) => run(() => client[method](params, more)),
    };
  };
  return under();
}

export async function eventsOf(stream) {
  const events = [];
  for await (const { payload } of stream) events.push(payload.value);
  return events;
}
