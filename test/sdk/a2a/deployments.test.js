import { createServer, request } from "node:http";
import { connect } from "node:net";
import { AgentCard, verifyAgentCardSignature } from "@a2a-js/sdk";
import { InMemoryTaskStore } from "@a2a-js/sdk/server";
import { describe, expect, jest, test } from "@jest/globals";
import { compactVerify } from "jose";
import { guardClient } from "../../../dist/sdk/a2a/index.js";
import {
  callerOf,
  CARD,
  cardAt,
  eventsOf,
  gateOf,
  IN_BACKGROUND,
  messageOf,
  openHost,
  paramsOf,
  post,
  rpc,
  said,
  serve,
  startAgent,
  URI,
} from "../../kit/agents.js";
import { CA, certificate, server } from "../../kit/endpoints.js";
import { serviceForAll } from "../../kit/lifecycle.js";
import { freePort, ROOT, run } from "../../kit/machine.js";
import { client } from "../../kit/service.js";
import { b64, jcs, newAgent, newKey } from "../../kit/tokens.js";

const vendor = { id: "spiffe://vendor.example/clerk", key: newKey() };
const ca = certificate(CA);
const leaf = certificate(server("DNS:localhost"), ca);
const service = serviceForAll({
  clients: [client("runtime", { enforcer: true, acts_for: ["spiffe://*"] })],
  card_signers: [{ principal: vendor.id, jwks: vendor.key.jwks }],
  tls_ca_files: [ca.certFile],
});
// The SDK logs each refusal of a stream.
jest.spyOn(console, "error").mockImplementation(() => undefined);

const extensionOf = (card) => card.capabilities.extensions.find(({ uri }) => uri === URI);
const never = () => new Promise(() => undefined);
const verifyAsServed = ({ signatures: [first], ...card }, { jwk }) =>
  compactVerify(`${first.protected}.${b64(jcs(card))}.${first.signature}`, { ...jwk });

/** It tunnels to `port` on loopback, whatever is asked for. */
async function startProxy(port) {
  const asked = [];
  const proxy = createServer().on("connect", ({ url, headers }, socket) => {
    asked.push([url, headers["proxy-authorization"]]);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(port, "127.0.0.1").on("error", () => undefined)).pipe(socket);
  });
  return { asked, host: `127.0.0.1:${await serve(proxy)}` };
}

describe("hosts and networks", () => {
  test("agents on one host each serve their own card, and attest their own name", async () => {
    const host = await openHost(leaf);
    const agents = [
      await startAgent(service, { host, path: "/orders" }),
      await startAgent(service, { host, path: "/returns", identity: vendor }),
      await startAgent(service, { host, path: "/returns-old" }),
    ];
    for (const agent of agents)
      expect(said(await (await callerOf(service, agent, { ca: ca.cert })).send())).toBe("done");
    expect(agents.map(({ requests }) => requests.length)).toEqual([1, 1, 1]);
  });

  test("a vendor behind a proxy that ends TLS and strips a prefix is attested", async () => {
    const [front, host] = [await openHost(leaf), await openHost()];
    front.app.use("/agents/clerk", (incoming, response) => {
      const { method, url: path, headers } = incoming;
      const onward = request(host.url, { method, path, headers });
      incoming
        .pipe(onward)
        .on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
    });
    const url = `${front.url}/agents/clerk`;
    await startAgent(service, { identity: vendor, host, publicUrl: url, certificate: leaf.cert });
    expect(said(await (await callerOf(service, { ...vendor, url }, { ca: ca.cert })).send())).toBe("done");
  });

  test("through a proxy, the certificate that is judged is the agent's", async () => {
    const agent = await startAgent(service, { identity: vendor, host: await openHost(leaf) });
    const proxy = await startProxy(agent.host.port);
    const caller = await callerOf(service, agent, { ca: ca.cert, proxy: `http://me:p%40ss@${proxy.host}` });
    expect(said(await caller.send())).toBe("done");
    expect(proxy.asked).toEqual(Array(2).fill([`localhost:${agent.host.port}`, `Basic ${btoa("me:p@ss")}`]));
    await expect(callerOf(service, agent, { proxy: `http://me:secret@127.0.0.1:${await freePort()}` })).rejects.toThrow(
      /the proxy at http:\/\/127.0.0.1:\d+ gave no tunnel/,
    );
  });

  test("the process's proxy and extra CAs are used, beside `ca`", async () => {
    const agent = await startAgent(service, { host: await openHost(certificate(server("DNS:clerk.invalid"), ca)) });
    const proxy = await startProxy(agent.host.port);
    const program = `import { guardClient } from "hopgate/a2a";
      await guardClient({}, { ca: process.env.OTHER }).createFromUrl("https://clerk.invalid");`;
    const env = {
      https_proxy: `http://${proxy.host}`,
      no_proxy: "",
      NO_PROXY: "",
      NODE_EXTRA_CA_CERTS: ca.certFile,
      OTHER: certificate(CA).cert,
    };
    const ran = await run(process.execPath, ["--input-type=module", "-e", program], { cwd: ROOT, env });
    expect([ran.status, ran.stderr, proxy.asked]).toEqual([0, "", [["clerk.invalid:443", undefined]]]);
  });

  test("a client certificate is presented, and a card's login goes only over a trusted connection", async () => {
    const own = certificate(["extendedKeyUsage=clientAuth"], ca);
    const host = await openHost({ ...leaf, ca: ca.cert, requestCert: true, rejectUnauthorized: false });
    host.app.use(({ socket, path, headers }, response, next) =>
      socket.authorized && (path !== CARD || headers["x-key"] === "k") ? next() : response.status(401).end(),
    );
    const agent = await startAgent(service, { host });
    const all = { ca: ca.cert, cert: own.cert, key: own.key, cardHeaders: { "x-key": "k" } };
    for (const missing of [{ cert: undefined, key: undefined }, { cardHeaders: undefined }, { ca: undefined }])
      await expect(callerOf(service, agent, { ...all, ...missing })).rejects.toThrow("HTTP 401");
    expect(host.seen.at(-1).headers["x-key"]).toBeUndefined();
    expect(said(await (await callerOf(service, agent, all)).send())).toBe("done");
  });

  test.each([
    [{ cert: leaf.cert }, "cert and key must be given together"],
    [{ cert: leaf.cert, key: ca.key }, /ca, cert and key: .*mismatch/],
    [{ proxy: "proxy.example:3128" }, "an http or https URL"],
  ])("options that cannot work throw at once (%#)", (options, message) => {
    expect(() => guardClient(gateOf(service, newAgent()), options)).toThrow(message);
  });

  test("a binding's first interface is used", async () => {
    const host = await openHost();
    const supportedInterfaces = ["/rpc", "/spare"].map((path) => ({
      url: host.url + path,
      protocolBinding: "JSONRPC",
      protocolVersion: "1.0",
    }));
    const caller = await callerOf(service, await startAgent(service, { host, card: { supportedInterfaces } }));
    expect(said(await caller.send())).toBe("done");
  });
});

describe("cards", () => {
  test("the extended card is signed and has the extension, in both versions", async () => {
    const agent = await startAgent(service, { versions: ["1.0", "0.3"] });
    const card = await (await callerOf(service, agent)).call("getAgentCard");
    expect([card.name, extensionOf(card).params.principal]).toEqual(["Extended", agent.id]);
    await verifyAgentCardSignature(async () => ({ ...agent.key.jwk }))(AgentCard.toJSON(card));
    const { result } = await rpc(`${agent.url}/rpc`, "agent/getAuthenticatedExtendedCard", {}, { "a2a-version": "" });
    expect(result).toMatchObject({ name: "Extended", url: `${agent.url}/rpc` });
    await verifyAsServed(result, agent.key);
  });

  test("a client that names no version gets a signed 0.3 card, if the agent serves 0.3", async () => {
    const agent = await startAgent(service, { versions: ["1.0", "0.3"] });
    const card = await cardAt(agent.url, {});
    expect([card.url, card.protocolVersion, extensionOf(card).required]).toEqual([`${agent.url}/rpc`, "0.3", true]);
    expect((await verifyAsServed(card, agent.key)).protectedHeader.alg).toBe("EdDSA");
    expect((await cardAt(agent.url)).url).toBeUndefined();
    expect((await cardAt((await startAgent(service)).url, {})).supportedInterfaces).toHaveLength(2);
  });
});

describe("the protocol", () => {
  test("a 0.3 agent is sent to with its own header, and its refusal comes back typed", async () => {
    const agent = await startAgent(service, { versions: ["0.3"], narrow: { scopes: ["crm.read"] } });
    const caller = await callerOf(service, agent, { legacyCompat: true });
    expect(said(await caller.send())).toBe("done");
    expect(agent.host.seen.at(-1).headers["x-a2a-extensions"]).toBe(URI);
    await expect(caller.send({ scopes: ["crm.*"], actions: [{ scope: "crm.export" }] })).rejects.toMatchObject({
      name: "DelegationRefused",
      codes: ["scope_not_granted"],
    });
  });

  test("a client that does not know the extension is told that it is required", async () => {
    const { url } = await startAgent(service);
    expect((await rpc(`${url}/rpc`, "SendMessage", paramsOf())).error.code).toBe(-32008);
    expect((await rpc(`${url}/rpc`, "SendStreamingMessage", paramsOf())).error.code).toBe(-32008);
    expect((await post(`${url}/rest/message:send`, paramsOf())).status).toBe(400);
  });

  test.each(["JSONRPC", "HTTP+JSON"])(
    "over %s, an outage of the service or the store is a system error",
    async (binding) => {
      const store = Object.assign(new InMemoryTaskStore(), { load: () => Promise.reject(new Error("it is down")) });
      const agents = [
        await startAgent({ url: `http://127.0.0.1:${await freePort()}` }),
        await startAgent(service, { store }),
      ];
      for (const agent of agents) {
        const caller = await callerOf(service, agent, { preferredTransports: [binding] });
        const error = await caller.send({}, { taskId: "earlier" }).catch((thrown) => thrown);
        expect([error.name, error.cause.envelopeCode ?? error.cause.statusCode]).toEqual([
          "DecisionUnavailable",
          binding === "JSONRPC" ? -32603 : 503,
        ]);
      }
    },
  );

  test("a stream echoes the extension", async () => {
    const agent = await startAgent(service);
    const sender = newAgent();
    const chain = service.chain.grant(["crm.read", "task:delegate"], { to: sender }).grant(["crm.read"], { to: agent });
    const proof = chain.proof(sender.key, { htu: `${agent.url}/%72pc` }).jwt;
    const params = paramsOf({ metadata: { [URI]: { v: 1, chain: chain.tokens, proof } } });
    const { headers, text } = await rpc(`${agent.url}/rpc`, "SendStreamingMessage", params);
    expect([headers.get("a2a-extensions"), text]).toEqual([URI, expect.stringContaining("TASK_STATE_COMPLETED")]);
  });

  test("a stream belongs to the task in which it was made, wherever it is read", async () => {
    const caller = await callerOf(service, await startAgent(service));
    const { stream } = caller.run(() => ({ stream: caller.client.sendMessageStream(messageOf(), caller.granting()) }));
    expect(said((await eventsOf(stream)).at(-1))).toBe("done");
  });

  test("a frozen user with private fields is whole behind the guard", async () => {
    class Clerk {
      #desk = "returns";
      isAuthenticated = true;
      userName = "clerk-4";
      desk() {
        return this.#desk;
      }
    }
    const work = ({ request: { context } }) => [
      context.user.desk(),
      context.user instanceof Clerk,
      context.user.userName,
    ];
    const agent = await startAgent(service, { userBuilder: async () => Object.freeze(new Clerk()), work });
    expect(said(await (await callerOf(service, agent)).send())).toEqual([
      "returns",
      true,
      expect.stringContaining("/"),
    ]);
  });

  test("a caller's own DPoP header arrives as it was, and cancelTask has the task's tools", async () => {
    const cancel = async ({ use }) => [await use("crm.read"), await use("crm.export")];
    const agent = await startAgent(service, { work: never, cancel });
    const caller = await callerOf(service, agent);
    const { id } = await caller.send({}, IN_BACKGROUND);
    const own = caller.root.proof(newKey()).jwt;
    const cancelled = await caller.call("cancelTask", { id }, { serviceParameters: { DPoP: own } });
    expect([said(cancelled), agent.host.seen.at(-1).headers.dpop]).toEqual([["ok", "scope_not_granted"], own]);
  });

  test.each(["application/at+jwt", "AT+JWT"])("a token's typ may be %s", async (typ) => {
    expect(await service.outcome(service.chain.grant(["crm.read"], { header: { typ } }).act())).toBe("allow");
  });
});
