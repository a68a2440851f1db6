// What the sidecar adds to each kind of call, and its memory. The caller, the agent, the sidecar and the service share the cores.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { ClientFactory } from "@a2a-js/sdk/client";
import { Client } from "undici";
import { requestOf } from "../../dist/demo/agent.js";
import { guardClient, withGrant } from "../../dist/sdk/a2a/index.js";
import { Hopgate } from "../../dist/sdk/index.js";
import { eventually } from "../kit/machine.js";
import { TOKENS } from "../kit/service.js";
import { Sidecar } from "../kit/sidecar.js";
import { Chain, newAgent } from "../kit/tokens.js";
import { compare, issuer, median, memoryMb, newService, timeEach, times } from "./harness.js";

const SCOPES = ["crm.read", "net:egress:127.0.0.1", "task:delegate"];
const [sender, peer] = [newAgent(), newAgent()];
const root = new Chain(issuer).grant(SCOPES, { to: sender });
const plain = fork(new URL("plain-agent.mjs", import.meta.url));
const [{ agentUrl, webUrl }] = await once(plain, "message");
const service = await newService().start();
const peers = { peer: { url: agentUrl, to: peer.id, scopes: ["crm.read"] } };
const sidecar = await new Sidecar(service, agentUrl, { peers }).start();

const gate = new Hopgate({
  url: service.url,
  token: TOKENS.runtime,
  agent: { id: sender.id, key: sender.key.privateJwk },
});
const plainClientOf = (url) => new ClientFactory().createFromUrl(`${url}/`);
const [direct, toSidecar] = [await plainClientOf(agentUrl), await plainClientOf(sidecar.url)];
const guarded = await guardClient(gate).createFromUrl(sidecar.url);
const sendGuarded = (method, text) =>
  gate.run({ chain: root.tokens }, () =>
    guarded[method](requestOf(text), withGrant({ to: sidecar.id, scopes: SCOPES })),
  );

/** Each has a new hop, signed beforehand, so that only the receiving side is timed. */
function signedRequests(count, text) {
  return times(count, () => {
    const chain = root.grant(SCOPES, { to: sidecar });
    const proof = chain.proof(sender.key, { htu: `${sidecar.url}/a2a/jsonrpc` }).jwt;
    const request = requestOf(text);
    request.message.metadata = { "urn:hopgate:agent:v1": { v: 1, chain: chain.tokens, proof } };
    return request;
  });
}

const hops = (count, text) => ({
  unguarded: () => timeEach(count, () => direct.sendMessage(requestOf(text))),
  "the sidecar"() {
    const requests = signedRequests(2 * count, text);
    return timeEach(count, (n) => toSidecar.sendMessage(requests[n]));
  },
  "guardClient and the sidecar": () => timeEach(count, () => sendGuarded("sendMessage", text)),
});

async function delayOf(stream) {
  const delays = [];
  for await (const { payload } of stream)
    delays.push((Number(process.hrtime.bigint()) - payload.value.metadata.sentAt) / 1e6);
  return median(delays);
}

const getting = (client, path, count) => () =>
  timeEach(count, async () => {
    const { statusCode, body } = await client.request({ method: "GET", path });
    await body.arrayBuffer();
    assert.equal(statusCode, 200);
  });

async function whileRunning(count, work) {
  const answers = [];
  while (answers.length < count) {
    answers.push(...times(Math.min(50, count), () => sendGuarded("sendMessage", "hold")));
    await eventually(async () => assert.equal(await sidecar.metric("hopgate_sidecar_tasks_running"), answers.length));
  }
  await work();
  for (let released = 0; released < count;) released += await (await fetch(`${agentUrl}/release`)).json();
  await Promise.all(answers);
}

try {
  await compare("a hop", hops(300, "answer"), 9);
  await compare(
    "an event of a stream",
    {
      unguarded: () => delayOf(direct.sendMessageStream(requestOf("stream"))),
      "the sidecar": () => delayOf(sendGuarded("sendMessageStream", "stream")),
    },
    3,
  );
  const [web, proxy] = [new Client(webUrl), new Client(sidecar.outbound)];
  await whileRunning(1, async () => {
    const toPeer = await plainClientOf(`${sidecar.outbound}/a2a/peer`);
    const handingTo = (client) => () => timeEach(300, () => client.sendMessage(requestOf("answer")));
    await compare("a hand-over to a peer", { unguarded: handingTo(direct), "the sidecar": handingTo(toPeer) }, 7);
    await compare(
      "a request for 1 KB",
      { unguarded: getting(web, "/", 500), "the sidecar": getting(proxy, `${webUrl}/`, 500) },
      9,
    );
  });
  await whileRunning(1000, () => console.log(`with 1,000 tasks running: ${memoryMb(sidecar.process.pid, "VmRSS")} MB`));
  await whileRunning(1, () =>
    compare(
      "a request for 10 MB",
      { unguarded: getting(web, "/large", 3), "the sidecar": getting(proxy, `${webUrl}/large`, 3) },
      3,
    ),
  );
  await compare("a hop of 1 MB", hops(5, "x".repeat(1 << 20)), 3);
  console.log(`at most, in all of these: ${memoryMb(sidecar.process.pid, "VmHWM")} MB`);
} finally {
  plain.disconnect();
  await Promise.all([sidecar.stop(), service.stop()]);
}
