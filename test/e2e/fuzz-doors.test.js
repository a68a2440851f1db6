// Nearly right messages at each door. None is a crash or a hang, and none gets further than its grant.
import { expect, jest, test } from "@jest/globals";
import fc from "fast-check";
import { handlesIn, withHandle } from "../../dist/sidecar/tasks/baggage.js";
import { paramsOf, post, URI } from "../kit/agents.js";
import { afterThisTest, serviceForAll } from "../kit/lifecycle.js";
import { proxyOf, RawClient, scriptedServer } from "../kit/mcp.js";
import { damageTo, mutationsOf } from "../kit/mutations.js";
import { client, TOKENS } from "../kit/service.js";
import { deploy } from "../sidecar/deploy.js";

const RUNS = { seed: 2027, numRuns: Number(process.env.FUZZ_RUNS ?? 150) };
const service = serviceForAll({
  clients: [
    client("runtime", {
      enforcer: true,
      acts_for: ["spiffe://acme.example/*"],
      roles: ["decide", "admin", "approver"],
    }),
  ],
});
const constraints = [{ key: "to", email_domain: ["acme.example"], scope: "mail.send", at: "/to/*" }];
const chain = service.chain.grant(["mail.send", "net:egress:a.example"], { constraints });
const { tokens, holder } = chain;
const brokenJson = (value) =>
  fc.oneof(
    mutationsOf(value).map((each) => JSON.stringify(each)),
    damageTo(JSON.stringify(value)),
  );

test.each([
  [
    "/v1/usable",
    { chain: tokens, audience: holder.id, scopes: ["mail.send"], addresses: ["10.0.0.1"], narrow: { constraints } },
  ],
  ["/v1/preflight", chain.request("act", [{ scope: "fs:read", resource: "/a/*", as: "pattern", omitted: ["b"] }])],
  ["/v1/calls", { audience: holder.id, proof: chain.proof(holder.key), user: "ana", principal: "acct:ana" }],
  ["/v1/approvals/0123456789abcdef0123456789abcdef", { approve: true, note: "Seen" }],
  [
    "/v1/decide",
    chain.request(
      "act",
      [
        { scope: "mail.send", args: { to: ["a@acme.example"] } },
        { scope: "net:egress", resource: "a.example", as: "address", same_call: true },
      ],
      { narrow: { constraints } },
    ),
  ],
])("POST %s gives an answer or names a fault", async (path, body) => {
  await fc.assert(
    fc.asyncProperty(brokenJson(body), async (text) => {
      const answer = await service.call("POST", path, text, TOKENS.runtime);
      expect([200, 400, 403, 404]).toContain(answer.status);
      expect(JSON.stringify(answer.body)).not.toContain("policy_error");
    }),
    RUNS,
  );
});

test("the MCP proxy goes on, and its server gets only calls that are mapped and within bounds", async () => {
  const server = scriptedServer();
  const tools = { tools: { mail: { scope: "mail.send", resources: { url: "net:egress" } } } };
  const proxy = new RawClient(proxyOf(service, { chain, tools, server: server.command }));
  afterThisTest(() => proxy.close());
  const args = { to: ["a@acme.example"], url: "https://a.example/" };
  const params = { name: "mail", arguments: args, _meta: { progressToken: 1 } };
  const lines = fc.sample(brokenJson({ jsonrpc: "2.0", id: "ID", method: "tools/call", params }), RUNS);
  for (const [index, line] of lines.entries()) proxy.send(line.replace('"ID"', index));
  expect((await proxy.call("mail", args)).result.isError).toBeUndefined();
  proxy.process.stdin.end();
  expect(await proxy.exited).toBe(0);
  const received = server.received().map((line) => JSON.parse(line));
  expect(received.length).toBeGreaterThan(1);
  for (const { method, params } of received) {
    const { to, url } = params.arguments;
    expect([method, params.name]).toEqual(["tools/call", "mail"]);
    expect([to].flat().filter((address) => !/^[^@]+@acme\.example$/.test(address))).toEqual([]);
    expect([url].flat().filter((each) => new URL(each).hostname !== "a.example")).toEqual([]);
  }
});

test("the sidecar's agent gets no message whose chain or proof was touched, and each has an answer", async () => {
  // The agent's SDK logs each message that it cannot use.
  jest.spyOn(console, "error").mockImplementation(() => undefined);
  const { agent, sidecar, caller } = await deploy(service);
  const url = `${sidecar.url}/a2a/jsonrpc`;
  const granted = caller.root.grant(["crm.read"], { to: sidecar });
  const configuration = { historyLength: 1, returnImmediately: false };
  const metadata = { [URI]: { v: 1, chain: granted.tokens, proof: "PROOF" } };
  const body = { jsonrpc: "2.0", id: 1, method: "SendMessage", params: paramsOf({ metadata, configuration }) };
  await fc.assert(
    fc.asyncProperty(brokenJson(body), async (text) => {
      const proof = granted.proof(caller.key, { htu: url }).jwt;
      const [sent, before] = [text.replace('"PROOF"', `"${proof}"`), agent.requests.length];
      expect((await post(url, sent, { "a2a-extensions": URI })).status).toBeLessThan(500);
      const isIntact = [...granted.tokens, proof].every((token) => sent.includes(`"${token}"`));
      if (!isIntact) expect(agent.requests).toHaveLength(before);
    }),
    RUNS,
  );
  expect(agent.requests.length).toBeGreaterThan(0);
  expect(sidecar.logged.filter(({ level }) => level !== "info")).toEqual([]);
});

test.each([
  ["jsonrpc", (params) => ({ jsonrpc: "2.0", id: 1, method: "SendMessage", params })],
  ["rest/message:send", (params) => params],
])("at the sidecar's %s, a part that is null is the caller's fault and no outage", async (path, bodyOf) => {
  const { sidecar } = await deploy(service);
  const body = JSON.stringify(bodyOf({ message: { messageId: "m", role: "ROLE_USER", parts: [{ text: "a" }, null] } }));
  const response = await fetch(`${sidecar.url}/a2a/${path}`, { method: "POST", body });
  expect([response.status, (await response.json()).error.message]).toEqual([400, "message.parts[1] must be an object"]);
});

test("no baggage keeps a handle of its own beside the one that the sidecar gives", () => {
  fc.assert(
    fc.property(damageTo("a=1, HopGate-Task = stolen;p=1,hopgate-task=other,b=2"), (baggage) => {
      expect([handlesIn(withHandle(baggage, "given")), handlesIn(withHandle(baggage))]).toEqual([["given"], []]);
    }),
    RUNS,
  );
});
