// Each feature at its usual size and at ten times that, through each door that it has. One call at a time.
import assert from "node:assert/strict";
import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { ClientFactory } from "@a2a-js/sdk/client";
import { Client } from "undici";
import { requestOf } from "../../dist/demo/agent.js";
import { Hopgate } from "../../dist/sdk/index.js";
import { cli, eventually, scratch } from "../kit/machine.js";
import { fileOf, proxyOf, scriptedServer } from "../kit/mcp.js";
import { client, TOKENS } from "../kit/service.js";
import { Sidecar } from "../kit/sidecar.js";
import { Chain, newAgent, newKey, now, signJws } from "../kit/tokens.js";
import { issuer, newService, timeEach, times } from "./harness.js";

const [agent, provider] = [newAgent(), { iss: "https://idp.acme.example", key: newKey("RS256") }];
const RULES = `package hopgate.site
  limit contains {"code": "calls", "key": key, "per": "day", "max": 1e9, "action": 0, "amount": 1} if some key in input.task.actions[0].args.totals
  needs_approval contains {"code": "large", "message": "It is large"} if input.task.actions[_].scope == "pay.send"`;
const service = newService({
  policy_dir: scratch({ "site/a.rego": RULES }),
  login: {
    issuer: issuer.id,
    key_file: fileOf(issuer.key.privateJwk),
    providers: [{ iss: provider.iss, audience: ["app"], jwks: provider.key.jwks, claims: ["groups"] }],
    grants: [{ when: { groups: "group-0" }, to: ["spiffe://acme.example/*"], scopes: ["mail.send"] }],
  },
});
const clients = [...service.config.clients, client("controller", { roles: ["approver"] })];
service.configure({ clients });
await service.start();

const constraints = [{ key: "to", email_domain: ["acme.example"], scope: "mail.send", at: "/to/*" }];
const chain = new Chain(issuer).grant(["mail.*", "pay.send", "crm.read"], { to: agent, constraints });
const gate = new Hopgate({
  url: service.url,
  token: TOKENS.runtime,
  agent: { id: agent.id, key: agent.key.privateJwk },
});
const http = new Client(service.url);
const plain = fork(new URL("plain-agent.mjs", import.meta.url));
const [{ agentUrl }] = await once(plain, "message");
const sidecar = await new Sidecar(service, agentUrl, { login: true }).start();
const closing = [];

async function post(path, body, token = TOKENS.runtime) {
  const headers = { authorization: `Bearer ${token}` };
  const answer = await http.request({ method: "POST", path, headers, body: JSON.stringify(body) });
  assert.equal(answer.statusCode, 200);
  return answer.body.json();
}
const allowed = (request) => async () => assert.equal((await post("/v1/decide", request)).allow, true);
const succeeds =
  (...args) =>
  async () =>
    assert.equal((await cli(args)).status, 0);
const recipients = (size) => ({ to: times(size, (n) => `person${n}@acme.example`) });
const members = (size) =>
  Object.fromEntries(times(size, (n) => [n % 10 ? `field${n}` : `key${n}_password`, `value ${n}`]));
const agentsOf = (size) => times(size, () => newAgent()).map(({ id, key }) => ({ id, jwks: key.jwks }));

function idToken(size) {
  const claims = { iss: provider.iss, aud: "app", sub: "ana", iat: now(), exp: now() + 600 };
  return signJws({ kid: provider.key.jkt }, { ...claims, groups: times(size, (n) => `group-${n}`) }, provider.key);
}

function proxyWith(toolCount) {
  const tools = Object.fromEntries(
    times(toolCount, (n) => [n ? `tool${n}` : "run", { scope: n ? `mail.t${n}` : "mail.send" }]),
  );
  const { command, args, env } = proxyOf(service, { chain, tools: { tools }, server: scriptedServer().command });
  const proxy = spawn(command, args, { env, stdio: ["pipe", "pipe", "ignore"] });
  const lines = createInterface({ input: proxy.stdout })[Symbol.asyncIterator]();
  closing.push(() => proxy.stdin.end());
  return async (method, params) => {
    proxy.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: "a", method, params })}\n`);
    return JSON.parse((await lines.next()).value).result;
  };
}

/** Each has its usual size, how many calls to time, and what makes one call of a size. */
const FEATURES = {
  "recipients under email_domain, HTTP": [
    10,
    500,
    (size) => allowed(chain.act("mail.send", { args: recipients(size) })),
  ],
  "the same, SDK": [
    10,
    500,
    (size) => {
      const send = gate.tool({ scope: "mail.send" }, () => "sent");
      return () => gate.run({ chain: chain.tokens }, async () => assert.equal(await send(recipients(size)), "sent"));
    },
  ],
  "the same, MCP proxy": [
    10,
    500,
    (size) => {
      const ask = proxyWith(1);
      return async () => assert.ok(!(await ask("tools/call", { name: "run", arguments: recipients(size) })).isError);
    },
  ],
  "arguments, a tenth of them masked, HTTP": [
    20,
    500,
    (size) => allowed(chain.act("crm.read", { args: members(size) })),
  ],
  "limits drawn on, HTTP": [
    3,
    200,
    (size) => allowed(chain.act("crm.read", { args: { totals: times(size, String) } })),
  ],
  "arguments of a call that is asked, approved and used, HTTP": [
    20,
    100,
    (size) => async () => {
      const request = chain.act("pay.send", { args: members(size) });
      const { approval } = await post("/v1/decide", request);
      await post(`/v1/approvals/${approval.id}`, { approve: true }, "controller-token-0123456789");
      await allowed(request)();
    },
  ],
  "groups in a login, SDK": [
    10,
    200,
    (size) => {
      const token = idToken(size);
      return () => gate.login(token);
    },
  ],
  "the same with its task, sidecar": [
    10,
    200,
    async (size) => {
      const peer = await new ClientFactory().createFromUrl(`${sidecar.url}/`);
      const serviceParameters = { authorization: `Bearer ${idToken(size)}` };
      return () => peer.sendMessage(requestOf("answer"), { serviceParameters });
    },
  ],
  "mapped tools in tools/list, MCP proxy": [
    20,
    100,
    (size) => {
      const ask = proxyWith(size);
      return async () => assert.equal((await ask("tools/list")).tools.length, 1);
    },
  ],
  "rules, hopgate policy check": [
    10,
    1,
    (size) => {
      const rule = (n) => `package hopgate.site\n\ndeny contains "No" if input.task.actions[_].scope == "a.b${n}"\n`;
      return succeeds("policy", "check", scratch(Object.fromEntries(times(size, (n) => [`site/r${n}.rego`, rule(n)]))));
    },
  ],
  "listed agents, hopgate verify": [
    100,
    2,
    (size) => succeeds("verify", fileOf(chain.tokens), "--config", newService({ agents: agentsOf(size) }).configFile),
  ],
  "the same, until an edit is in force": [
    100,
    2,
    (size) => async (n) => {
      const name = `visitor-${size}-${n}`;
      service.configure({ agents: agentsOf(size), clients: [...clients, client(name)] });
      await eventually(() => post("/v1/decide", chain.act(), `${name}-token-0123456789`));
    },
  ],
};

try {
  for (const [name, [usual, count, callOf]] of Object.entries(FEATURES)) {
    const took = [];
    // The first turn warms up.
    for (const size of [usual, usual, 10 * usual]) took.push(await timeEach(count, await callOf(size)));
    console.log(
      `${usual} and ${10 * usual} ${name}: ${took
        .slice(1)
        .map((ms) => ms.toFixed(ms < 10 ? 2 : 0))
        .join(" and ")} ms`,
    );
  }
} finally {
  plain.disconnect();
  await Promise.all([...closing.map((close) => close()), sidecar.stop(), service.stop()]);
}
