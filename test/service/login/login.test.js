// From a login to a root: against a real OpenID provider, and against tokens that none should issue.
import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import express from "express";
import fc from "fast-check";
import { CompactSign, SignJWT } from "jose";
import Provider from "oidc-provider";
import { AgentCard, Task } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import { guardServer } from "../../../dist/sdk/a2a/index.js";
import { generateKey, Hopgate, publicKey } from "../../../dist/sdk/index.js";
import { afterThisTest } from "../../kit/lifecycle.js";
import { cli, listening, scratch, sleep } from "../../kit/machine.js";
import { mutationsOf } from "../../kit/mutations.js";
import { postWithEach } from "../../kit/repeated-header.js";
import { LARGE_PAYMENT } from "../../kit/rules.js";
import { client, Service, TOKENS } from "../../kit/service.js";
import { newIssuer, now } from "../../kit/tokens.js";

const signingKey = await generateKey("RS256");
const agent = { id: "spiffe://acme.example/chat", key: await generateKey() };
const REDIRECT = "http://127.0.0.1/signed-in";
const idp = createServer();
const iss = `http://127.0.0.1:${await listening(idp)}`;
const profileOf = (sub) => ({
  sub,
  email: `${sub}@acme.example`,
  email_verified: true,
  groups: ["finance"],
  org: "acme",
});
const provider = new Provider(iss, {
  clients: [{ client_id: "chat-app", redirect_uris: [REDIRECT], token_endpoint_auth_method: "none" }],
  jwks: { keys: [signingKey] },
  cookies: { keys: ["a key for tests"] },
  claims: { openid: ["sub", "email", "email_verified", "groups", "org"] },
  conformIdTokenClaims: false,
  findAccount: (_, accountId) => ({ accountId, claims: () => profileOf(accountId) }),
});
idp.on("request", provider.callback());

/** The authorization code flow, as a browser goes through it. Gives the ID token. */
async function signIn(login) {
  const [cookies, verifier] = [new Map(), randomUUID() + randomUUID()];
  const visit = async (url, form) => {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const post = form && { method: "POST", body: new URLSearchParams(form) };
    const response = await fetch(new URL(url, iss), { redirect: "manual", headers, ...post });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    return response.headers.get("location") ?? response.json();
  };
  const app = { client_id: "chat-app", redirect_uri: REDIRECT };
  const challenge = createHash("sha256").update(verifier).digest("base64url");
  const query = {
    ...app,
    response_type: "code",
    scope: "openid",
    code_challenge: challenge,
    code_challenge_method: "S256",
  };
  let location = await visit(`/auth?${new URLSearchParams(query)}`);
  for (const prompt of ["login", "consent"]) location = await visit(await visit(location, { prompt, login }));
  const code = new URL(location).searchParams.get("code");
  return (await visit("/token", { ...app, grant_type: "authorization_code", code, code_verifier: verifier })).id_token;
}

const tokenWith = (claims, key = signingKey) =>
  new SignJWT({ iss, aud: "chat-app", iat: now(), exp: now() + 600, ...profileOf(randomUUID()), ...claims })
    .setProtectedHeader({ alg: key.alg, kid: signingKey.kid })
    .sign({ ...key });

const issuer = newIssuer();
const keyFile = (jwk) => join(scratch({ "key.json": jwk }), "key.json");
const LOGIN = {
  issuer: issuer.id,
  key_file: keyFile(issuer.key.privateJwk),
  providers: [{ iss, audience: ["chat-app"], principal: "acct:${email}", principals: ["acct:*"], claims: ["groups"] }],
  grants: [
    {
      when: { groups: "finance" },
      to: [agent.id],
      scopes: ["crm.*", "pay.send", "mail.send"],
      constraints: [{ key: "max_amount", max_lifetime: 1000, scope: "pay.send" }],
      ctx: { tenant: "${org}" },
    },
    { when: { groups: "root" }, to: [agent.id], scopes: ["admin.wipe"] },
  ],
};
const service = new Service(
  {
    login: LOGIN,
    issuers: [{ iss: issuer.id, jwks: issuer.key.jwks, scopes: ["crm.*", "pay.*", "mail.*"] }],
    agents: [{ id: agent.id, jwks: { keys: [publicKey(agent.key)] } }],
    clients: [
      client("runtime", { acts_for: [agent.id] }),
      client("gateway"),
      client("admin", { roles: ["admin", "approver"] }),
    ],
    policy_dir: scratch({
      "site/a.rego": `${LARGE_PAYMENT}
mark contains "seen" if input.task.actions[_].scope == "crm.read"
deny contains {"code": "leak"} if { "seen" in input.marks; input.task.actions[_].scope == "mail.send" }
deny contains {"code": "no_groups"} if not input.principal_claims.groups`,
    }),
  },
  issuer,
);
let gate;
beforeAll(async () => {
  await service.start();
  gate = new Hopgate({ url: service.url, token: TOKENS.runtime, agent });
});
afterAll(() => [idp.close().closeAllConnections(), service.stop()][1]);

const acting = (chain, scope, args) => ({
  phase: "act",
  chain,
  audience: agent.id,
  task: { context: { tenant: "acme" }, actions: [{ scope, args }] },
});

test("a real provider's ID token becomes a root, which is logged and counted", async () => {
  const chain = await gate.login(await signIn("ana"), { scopes: ["crm.export"] });
  const { decision_id: id } = await gate.require(acting(chain, "crm.export"));
  expect((await service.call("GET", `/v1/decisions/${id}`)).body.principal).toBe("acct:ana@acme.example");
  expect((await service.cli("audit", "show", id)).stdout).toContain("the root is from a login at");
  expect(await service.outcome(acting(chain, "mail.send"))).toBe("scope/scope_not_granted");
  expect(await service.metric('hopgate_logins_total{result="issued"}')).toBe(1);
  expect(readFileSync(service.logFiles()[0], "utf8")).toMatch(/"type":"root_issued","client":"runtime".*acct:ana@/);
  expect((await service.cli("audit", "verify", "--json")).json.problems).toEqual([]);
});

test("exchanging a token again escapes no budget, mark, rejection or revocation", async () => {
  const token = await tokenWith({ sub: "bo", email: "bo@acme.example", iat: now() - 30 });
  const anew = async (scope, args) => service.decide(acting(await gate.login(token), scope, args));
  const codeOf = async (scope, args) => (await anew(scope, args)).reasons[0]?.code ?? "allow";
  const { approval } = await anew("pay.send", { amount: 600 });
  await service.call("POST", `/v1/approvals/${approval.id}`, { approve: false });
  const outcomes = [await codeOf("pay.send", { amount: 600 })];
  for (const amount of [500, 500, 1]) outcomes.push(await codeOf("pay.send", { amount }));
  outcomes.push(await codeOf("crm.read"), await codeOf("mail.send"));
  expect(outcomes).toEqual(["approval_rejected", "allow", "allow", "ceiling_exceeded", "allow", "leak"]);

  await service.revoke({ principal: "acct:bo@acme.example", allow_reissue: true });
  await sleep(2100);
  await expect(gate.login(token)).rejects.toMatchObject({
    codes: ["login_refused"],
    message: expect.stringMatching(/revoked/),
  });
  const later = await gate.login(await tokenWith({ email: "bo@acme.example" }));
  expect(await service.outcome(acting(later, "mail.send"))).toBe("allow");
});

test("a root that is revoked cannot be had again for the same token, and a new token starts afresh", async () => {
  const token = await tokenWith({ email: "cy@acme.example" });
  const [first, second] = [await gate.login(token), await gate.login(token)];
  expect(second).not.toEqual(first);
  const { decision_id: id } = await gate.require(acting(first, "crm.export"));
  const env = { HOPGATE_URL: service.url, HOPGATE_TOKEN: TOKENS.admin };
  expect((await cli(["revoke", "--decision", id], { env })).status).toBe(0);
  expect(await service.outcome(acting(second, "crm.export"))).toBe("freshness/revoked");
  await expect(gate.login(token)).rejects.toThrow(/revoked/);
  const later = await gate.login(await tokenWith({ email: "cy@acme.example" }));
  expect(await service.outcome(acting(later, "crm.export"))).toBe("allow");
});

test("revoking a person by their bare address is refused, since it would stop nobody", async () => {
  const revoke = (body) => service.call("POST", "/v1/revocations", body);
  expect((await revoke({ principal: "di@acme.example" })).body.detail).toContain("which are acct:${email}");
  for (const body of [{ principal: "di@acme.example", exact: true }, { principal: "service:batch" }])
    expect((await revoke(body)).status).toBe(201);
});

test("a provider's token with anything for a claim is exchanged or refused, and is never an error", async () => {
  const claims = {
    iss,
    aud: "chat-app",
    azp: "chat-app",
    iat: now(),
    nbf: now(),
    exp: now() + 600,
    ...profileOf("eve"),
  };
  await fc.assert(
    fc.asyncProperty(mutationsOf(claims), async (mutated) => {
      const header = { alg: signingKey.alg, kid: signingKey.kid };
      const token = await new CompactSign(Buffer.from(JSON.stringify(mutated)))
        .setProtectedHeader(header)
        .sign({ ...signingKey });
      const outcome = await gate.login(token).catch(({ codes }) => ({ codes }));
      if (Array.isArray(outcome)) expect([mutated.iss, mutated.email_verified]).toEqual([iss, true]);
      else expect(outcome.codes).toEqual(["login_refused"]);
    }),
    { seed: 8693, numRuns: 200 },
  );
});

test.each([
  [{ aud: "wiki" }, /'aud'/],
  [{ aud: ["wiki", "chat-app"], azp: "wiki" }, /another application/],
  [{ exp: undefined }, /'exp'/],
  [{ exp: now() }, /expired|'exp'/],
  [{ iat: now() + 3600 }, /in the future/],
  [{ iss: "https://other.example" }, /not one of login.providers/],
  [{ events: {} }, /logout/],
  [{ cnf: { jkt: "a" } }, /bound to a key/],
  [{ email_verified: "true" }, /email_verified/],
  [{ email: ["a@acme.example"] }, /plain text/],
  [{ email: "a*" }, /plain text/],
  [{ org: undefined }, /the claim 'org'/],
  [{ groups: "finance-interns" }, /None of login.grants/],
  [{ groups: ["root"] }, /may not grant admin.wipe/],
  [{ groups: ["finance", "x".repeat(5000)] }, /4 KiB/],
])("a token with %j is refused", async (claims, cause) => {
  await expect(gate.login(await tokenWith(claims))).rejects.toThrow(cause);
});

test("so is one that is forged or unsigned, and a request that is ambiguous or asks for more", async () => {
  const good = await tokenWith();
  const unsigned = `${Buffer.from('{"alg":"none"}').toString("base64url")}.${good.split(".")[1]}.`;
  const secret = { kty: "oct", alg: "HS256", k: signingKey.n };
  for (const token of [
    await tokenWith({}, await generateKey("RS256")),
    await tokenWith({}, secret),
    unsigned,
    "a".repeat(200_000),
  ])
    await expect(gate.login(token)).rejects.toMatchObject({ codes: ["login_refused"] });
  for (const scopes of [["crm.*", "pay.*"], [], ["fs:read:relative"]])
    await expect(gate.login(good, { scopes })).rejects.toThrow(/400/);

  const form = {
    grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
    subject_token_type: "urn:ietf:params:oauth:token-type:id_token",
    subject_token: good,
    audience: agent.id,
    dpop_jkt: agent.key.kid,
  };
  const errorOf = async (change, more = "", token = TOKENS.runtime) =>
    (await service.call("POST", "/v1/token", new URLSearchParams({ ...form, ...change }) + more, token)).body.error;
  expect([
    await errorOf(),
    await errorOf({}, "&audience=other"),
    await errorOf({ actor_token: good }),
    await errorOf({ dpop_jkt: (await generateKey()).kid }),
    await errorOf({ grant_type: "password" }),
    await errorOf({}, "", TOKENS.gateway),
  ]).toEqual([
    undefined,
    "invalid_request",
    "invalid_request",
    "invalid_request",
    "unsupported_grant_type",
    "unauthorized_client",
  ]);
});

test("an agent that takes logins keeps its users' tasks apart, and takes no root that a caller brings", async () => {
  const app = express();
  const server = createServer(app);
  afterThisTest(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${await listening(server)}/a2a`;
  const results = [];
  const executor = {
    async execute({ taskId: id, contextId }, bus) {
      results.push(await gate.task.tool({ scope: "crm.export" }, () => "ran")());
      bus.publish(AgentEvent.task(Task.fromJSON({ id, contextId, status: { state: "TASK_STATE_COMPLETED" } })));
      bus.finished();
    },
  };
  const card = AgentCard.fromJSON({
    name: "Chat",
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  });
  const guard = await guardServer(gate, new DefaultRequestHandler(card, new InMemoryTaskStore(), executor), {
    login: true,
  });
  app.use(guard.middleware);
  app.use("/a2a", jsonRpcHandler({ requestHandler: guard.jsonRpc, userBuilder: UserBuilder.noAuthentication }));
  const call = async (token, method, params) => {
    const headers = { "content-type": "application/json", "a2a-version": "1.0", authorization: `Bearer ${token}` };
    return (
      await fetch(url, { method: "POST", headers, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }) })
    ).json();
  };
  const message = (metadata) => ({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: "a" }], metadata },
  });
  const [own, another] = [await tokenWith(), await tokenWith()];
  const { id } = (await call(own, "SendMessage", message())).result.task;
  expect([(await call(own, "GetTask", { id })).result.id, (await call(another, "GetTask", { id })).result]).toEqual([
    id,
    undefined,
  ]);
  const stolen = {
    "urn:hopgate:agent:v1": { v: 1, chain: await gate.login(own), task: { context: { tenant: "acme" }, actions: [] } },
  };
  expect((await call(another, "SendMessage", message(stolen))).error.message).toMatch(/holder_binding_failed/);
  expect((await call("not-a-token", "SendMessage", message())).error.message).toMatch(/login_refused/);
  const send = { jsonrpc: "2.0", id: 1, method: "SendMessage", params: message() };
  const asBoth = await postWithEach([`Bearer ${own}`, `Bearer ${another}`], url, send);
  expect(asBoth.body.error?.message).toMatch(/login_refused/);
  expect([results, guard.card.capabilities.extensions[0].required]).toEqual([["ran"], false]);
});

const second = { iss: "https://partner.example", audience: ["a"], jwks: { keys: [] }, principal: "acct:${email}" };
test.each([
  [{ issuer: "https://other.example" }, /login.issuer must be/],
  [{ key_file: keyFile(publicKey(signingKey)) }, /private half/],
  [{ key_file: keyFile(signingKey) }, /one of the keys of/],
  [{ providers: [{ iss: "http://idp.example", audience: ["a"] }] }, /over https/],
  [{ providers: [...LOGIN.providers, second] }, /principals is required[^]*grants\[0\].providers is required/],
  [{ grants: [{ to: ["a"], scopes: ["a.b"], constraints: [{ key: "a", most: 1 }] }] }, /unknown type/],
])("the service does not start with the login %j", async (change, cause) => {
  const broken = new Service({ login: { ...LOGIN, ...change } }, issuer);
  expect(await broken.cli("serve")).toMatchObject({ status: 2, stderr: expect.stringMatching(cause) });
});
