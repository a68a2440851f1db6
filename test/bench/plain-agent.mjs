// An A2A agent and a web server that do as little as they can. A message's text is "answer", "hold" or "stream".
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { listening } from "../kit/machine.js";

const held = [];
const agent = createServer(async (request, response) => {
  const reply = (body) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
  if (request.url === "/release") return reply(held.splice(0).map((release) => release()).length);
  if (request.method === "GET") return reply(card);
  const { id, method, params } = await json(request);
  const text = params.message.parts[0].text;
  const ids = { taskId: randomUUID(), contextId: randomUUID() };
  if (text === "hold") await new Promise((release) => held.push(release));
  if (method === "SendMessage") {
    const task = {
      id: ids.taskId,
      contextId: ids.contextId,
      status: { state: "TASK_STATE_COMPLETED" },
      history: [params.message],
    };
    return reply({ jsonrpc: "2.0", id, result: { task } });
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (let n = 0; n < 500; n++) {
    const metadata = { sentAt: Number(process.hrtime.bigint()) };
    const statusUpdate = {
      ...ids,
      status: { state: n < 499 ? "TASK_STATE_WORKING" : "TASK_STATE_COMPLETED" },
      metadata,
    };
    response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result: { statusUpdate } })}\n\n`);
    await sleep(2);
  }
  response.end();
});
const page = Buffer.alloc(1024, "x");
const web = createServer((request, response) => response.end(request.url === "/large" ? Buffer.alloc(10 << 20) : page));
const [agentUrl, webUrl] = [`http://127.0.0.1:${await listening(agent)}`, `http://127.0.0.1:${await listening(web)}`];
const card = {
  name: "Plain",
  supportedInterfaces: [{ url: `${agentUrl}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
};
process.on("disconnect", () => process.exit()).send({ agentUrl, webUrl });
