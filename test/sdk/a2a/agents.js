// A receiving agent made with the official SDK, over HTTPS on loopback.
import { randomUUID } from "node:crypto";
import { createServer } from "node:https";
import { AgentCard, Task } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { guardServer } from "../../../dist/sdk/a2a/index.js";
import { listening } from "../../kit/machine.js";

/** `work` runs as the agent's logic; what it returns is the task's `metadata.result`. */
export async function startReceiver(
  gate,
  certificate,
  {
    work = () => "done",
    store = new InMemoryTaskStore(),
    before,
    userBuilder = UserBuilder.noAuthentication,
    publicUrl,
    ...options
  } = {},
) {
  const app = express();
  const server = createServer(certificate, app);
  const url = `https://receiver.localhost:${await listening(server)}`;
  const receiver = {
    url,
    server,
    store,
    runs: 0,
    saves: 0,
    posts: 0,
    refusals: [],
    close: () => server.close().closeAllConnections(),
  };
  const save = store.save.bind(store);
  store.save = (...args) => (receiver.saves++, save(...args));

  const card = AgentCard.fromJSON({
    name: "Receiver",
    supportedInterfaces: [
      ["rpc", "JSONRPC"],
      ["rest", "HTTP+JSON"],
    ].map(([path, protocolBinding]) => ({
      url: `${publicUrl ?? url}/${path}`,
      protocolBinding,
      protocolVersion: "1.0",
    })),
    capabilities: { streaming: true, pushNotifications: true },
    securitySchemes: { key: { apiKeySecurityScheme: { location: "header", name: "x-key" } } },
  });
  const executor = {
    async execute({ taskId, contextId, userMessage }, bus) {
      receiver.runs++;
      const task = Task.fromJSON({
        id: taskId,
        contextId,
        status: { state: "TASK_STATE_INPUT_REQUIRED" },
        metadata: { result: await work(userMessage) },
      });
      bus.publish(AgentEvent.task({ ...task, history: [userMessage] }));
      bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: task.status }));
    },
    async cancelTask(taskId, bus) {
      bus.publish(
        AgentEvent.statusUpdate({
          taskId,
          contextId: randomUUID(),
          status: Task.fromJSON({ status: { state: "TASK_STATE_CANCELED" } }).status,
        }),
      );
    },
  };
  const guard = await guardServer(gate, new DefaultRequestHandler(card, store, executor), {
    onRefusal: (refusal) => receiver.refusals.push(refusal),
    ...options,
  });
  app.use((request, _, next) => [(receiver.posts += request.method === "POST"), next()]);
  app.use(guard.middleware);
  if (before) app.use(before);
  app.use("/rpc", jsonRpcHandler({ requestHandler: guard.jsonRpc, userBuilder }));
  app.use("/rest", restHandler({ requestHandler: guard.rest, userBuilder }));
  return Object.assign(receiver, { card: guard.card });
}
