import { request as httpRequest } from "node:http";
import { describe, expect, test } from "@jest/globals";
import { serviceForAll, startService } from "../../kit/lifecycle.js";
import { assertMatches, definition } from "../../kit/openapi.js";
import { postWithEach } from "../../kit/repeated-header.js";
import { TOKENS } from "../../kit/service.js";
import { now } from "../../kit/tokens.js";

const service = serviceForAll();
const valid = service.chain.grant(["crm.read"]).act();
const withAction = (action) => ({ ...valid, task: { actions: [action] } });
const withArgs = (text) => JSON.stringify(withAction({ scope: "crm.read", args: "ARGS" })).replace('"ARGS"', text);

test.each(
  Object.entries(definition.components.schemas).flatMap(([name, { examples = [] }]) =>
    examples.map((example) => [name, example]),
  ),
)("openapi.yaml's example of %s is valid", (name, example) => {
  expect(() => assertMatches(`#/components/schemas/${name}`, example)).not.toThrow();
});

test.each([
  ["not JSON", "{", 400, /not JSON/],
  ["UTF-16", Buffer.from(`\uFEFF${JSON.stringify(valid)}`, "utf16le"), 400, /not UTF-8/],
  ["an array", [], 400, /the request must be object/],
  ["no phase", { ...valid, phase: undefined }, 400, /^phase is required/],
  ["a misspelt phase", { ...valid, phase: "recieve" }, 400, /did you mean receive/],
  ["a misspelt narrow", { ...valid, narow: {} }, 400, /^narow is not a known member; did you mean narrow\?/],
  ["an act with no action", { ...valid, task: { actions: [] } }, 400, /^task\.actions must/],
  [
    "a file action with no resource",
    withAction({ scope: "fs:read" }),
    400,
    /^task\.actions\[0\]\.resource is required/,
  ],
  [
    "a resource on a plain action",
    withAction({ scope: "crm.read", resource: "x" }),
    400,
    /resource is refused: only fs/,
  ],
  ["a wildcard action", withAction({ scope: "crm.*" }), 400, /scope must be one operation/],
  [
    "a resource of more than 4 KiB",
    withAction({ scope: "fs:read", resource: "é".repeat(2049) }),
    400,
    /longer than 4096 bytes/,
  ],
  [
    "resolved on a host",
    withAction({ scope: "net:egress", resource: "a", resolved: ["/a"] }),
    400,
    /scope must be fs:<action>/,
  ],
  [
    "a budget in a narrow",
    { ...valid, narrow: { constraints: [{ key: "k", max_lifetime: 1 }] } },
    400,
    /^narrow: .* budget/,
  ],
  [
    "a misspelt bound in a narrow",
    { ...valid, narrow: { constraints: [{ key: "k", maxx: 1 }] } },
    400,
    /unknown type "maxx"/,
  ],
  ["a malformed scope in a narrow", { ...valid, narrow: { scopes: ["fs:read:/a/../b"] } }, 400, /not a valid scope/],
  ["17 tokens", { ...valid, chain: Array(17).fill("x") }, 400, /^chain must/],
  ["257 actions", { ...valid, task: { actions: Array(257).fill({ scope: "crm.read" }) } }, 400, /actions must/],
  ["5 card signatures", { ...valid, target: { card: { signatures: Array(5).fill({}) } } }, 400, /signatures must/],
  [
    "a repeated argument",
    withArgs('{"amount":9999,"amount":5}'),
    400,
    /task\.actions\[0\]\.args\.amount is given twice/,
  ],
  [
    "a repeat under another spelling",
    withArgs('{"a":[{"to" :1,"\\u0074o"\n:2}]}'),
    400,
    /args\.a\[0\]\.to is given twice/,
  ],
  ["a repeat that hides a member", withArgs('{"a":{"b":1},"a":1,"c":"\\":"}'), 400, /args\.a is given twice/],
  ["a 64-bit id", withArgs('{"id":730000000000000019}'), 400, /args\.id is an integer beyond/],
  ["a 64-bit id with a fraction", withArgs('{"id":[-9007199254740993.0]}'), 400, /args\.id\[0\] is an integer beyond/],
  ["a 64-bit id with an exponent", withArgs('{"id":7.30000000000000019e17}'), 400, /args\.id is an integer beyond/],
  ["a lone surrogate", JSON.stringify(valid).replace("crm.read", "\\ud800"), 400, /lone surrogate/],
  ["deep nesting", `${"[".repeat(100_000)}${"]".repeat(100_000)}`, 400, /nested more than 64/],
  ["more than 1 MiB", { ...valid, audience: "a".repeat(1 << 20) }, 413, /larger than/],
])("%s is refused with its cause", async (_, body, status, cause) => {
  expect(await service.post(body)).toMatchObject({
    status,
    body: { allow: false, detail: expect.stringMatching(cause) },
  });
});

test("a name in two objects or inside a string, the widest integers and a large float are read", async () => {
  const args = '{"a":{"a":1},"memo":"\\"a\\":1,\\"a\\":2","id":-9007199254740991,"kg":6e24,"__proto__":1}';
  expect(await service.outcome(withArgs(args))).toBe("allow");
});

test("a body with a BOM and CRLF is read, and one without a length is held to the limit too", async () => {
  expect(await service.outcome(`\uFEFF${JSON.stringify(valid, null, 2).replaceAll("\n", "\r\n")}`)).toBe("allow");
  const status = await new Promise((resolve, reject) => {
    const chunked = httpRequest(
      `${service.url}/v1/decide`,
      { method: "POST", headers: { authorization: `bearer ${TOKENS.runtime}` } },
      (response) => resolve(response.resume().statusCode),
    );
    chunked.on("error", reject).write(" ".repeat(2 << 20));
    chunked.end("{}");
  });
  expect(status).toBe(413);
});

test.each([
  ["POST", "/v1/decide", null, 401],
  ["POST", "/v1/decide", "wrong", 401],
  ["POST", "/v1/decide", TOKENS.admin, 403],
  ["POST", "/v1/prepare", TOKENS.admin, 403],
  ["GET", "/v1/decide", TOKENS.runtime, 405],
  ["GET", "/v1/nothing", null, 401],
  ["GET", "/v1/nothing", TOKENS.admin, 404],
  ["GET", "/v1/revocations", TOKENS.runtime, 403],
  ["DELETE", "/v1/revocations/x", TOKENS.runtime, 403],
  ["DELETE", "/v1/revocations/%00", TOKENS.admin, 404],
  ["GET", "/v1/decisions", TOKENS.runtime, 403],
  ["GET", "/v1/decisions?limit=0", TOKENS.admin, 400],
  ["GET", "/v1/decisions?agnet=x", TOKENS.admin, 400],
  ["GET", "/v1/decisions?since=yesterday", TOKENS.admin, 400],
  ["GET", "/v1/decisions/x", TOKENS.runtime, 403],
  ["GET", "/v1/decisions/..%2F..%2Flog-key-00000000", TOKENS.admin, 404],
  ["GET", "/v1/decisions/%zz", TOKENS.admin, 400],
  ["GET", "/v1/policy", TOKENS.runtime, 403],
  ["GET", "/v1/policy", TOKENS.admin, 200],
  ["GET", "/healthz", null, 200],
  ["GET", "/readyz", null, 200],
])("%s %s with the token %s is %i", async (method, path, token, status) =>
  expect((await service.call(method, path, undefined, token)).status).toBe(status),
);

test("a second Authorization header is 401, whatever it holds", async () => {
  const own = `Bearer ${TOKENS.runtime}`;
  const post = (...values) => postWithEach(values, `${service.url}/v1/decide`, valid);
  expect((await post(own)).body.allow).toBe(true);
  for (const second of [own, `Bearer ${TOKENS.gateway}`, "Basic YTpi", ""])
    expect(await post(own, second)).toMatchObject({ status: 401, body: { detail: expect.stringContaining("once") } });
});

test("only an enforcer may give resolved", async () => {
  expect(
    (await service.post(withAction({ scope: "fs:read", resource: "/a", resolved: ["/a"] }), TOKENS.gateway)).status,
  ).toBe(403);
});

test("the metrics count decisions, and each code once, with nothing of the request in a label", async () => {
  const own = await startService();
  await own.decide(own.chain.grant(["crm.read"]).act());
  await own.decide(own.chain.grant([]).request("send", [{ scope: "a.b" }, { scope: "c.d" }]));
  expect(await own.metric('hopgate_decisions_total{phase="act",decision="allow"}')).toBe(1);
  expect(await own.metric('hopgate_denials_total{gate="scope",code="scope_not_granted"}')).toBe(1);
  expect(await own.metric("hopgate_decision_duration_seconds_count")).toBe(2);
  expect((await own.call("GET", "/metrics")).body).not.toMatch(/spiffe|a\.b/);
});

describe("revocations", () => {
  const SCOPES = ["crm.read", "task:delegate"];
  const hops = async (chain) => (await service.decide(chain.act())).reasons.map(({ code, hop }) => `${code}@${hop}`);

  test("each member selects, at any hop, and all that are given must match", async () => {
    const selectors = [
      [(chain) => ({ grantee: chain.sender.id }), ["revoked@0"]],
      [(chain) => ({ issuer: chain.sender.id }), ["revoked@1"]],
      [(chain) => ({ issuer: chain.sender.id, jti: chain.hops[1].payload.jti }), ["revoked@1"]],
      [(chain) => ({ issuer: "another", jti: chain.hops[1].payload.jti }), []],
      [(chain) => ({ key: chain.sender.key.jkt }), ["revoked@0", "revoked@1"]],
      [(chain) => ({ key: chain.holder.key.jkt, grantee: "another" }), []],
      [(chain) => ({ principal: chain.hops[0].payload.sub, grantee: chain.holder.id }), ["revoked@1"]],
      [(chain) => ({ grantee: `${chain.holder.id.slice(0, -1)}*` }), ["revoked@1"]],
      [(chain) => ({ issuer: `${chain.sender.id}*`, grantee: "*" }), ["revoked@1"]],
      [(chain) => ({ principal: "acct:fin*", key: chain.holder.key.jkt }), ["revoked@1"]],
      [(chain) => ({ principal: "acct:hr*", grantee: `${chain.holder.id}*` }), []],
      [(chain) => ({ grantee: chain.holder.id, scope: "crm.*" }), ["revoked@1"]],
      [(chain) => ({ grantee: chain.holder.id, scope: "mail.send" }), []],
    ];
    for (const [selector, expected] of selectors) {
      const chain = service.chain.grant(SCOPES).grant(SCOPES);
      await service.revoke(selector(chain));
      expect(await hops(chain)).toEqual(expected);
    }
  });

  test("exact insists on a name that looks like a slip", async () => {
    await service.revoke({ grantee: "gateway", exact: true });
    const chain = service.chain.grant(SCOPES, { to: { ...service.issuer, id: "gateway" } });
    expect(await hops(chain)).toContain("revoked@0");
  });

  test("one hits until it is lifted", async () => {
    const chain = service.chain.grant(SCOPES);
    const { id, epoch } = await service.revoke({ grantee: chain.holder.id, reason: "a\0b" });
    expect(Math.abs(epoch - now())).toBeLessThan(5);
    expect((await service.call("GET", "/v1/revocations?limit=1")).body.revocations).toEqual([
      { id, epoch, client: "admin", grantee: chain.holder.id, reason: "a\0b" },
    ]);
    expect((await service.call("DELETE", `/v1/revocations/${id}`)).status).toBe(204);
    expect((await service.call("DELETE", `/v1/revocations/${id}`)).status).toBe(404);
    expect(await hops(chain)).toEqual([]);
  });

  test.each([
    [{ reason: "x" }, /name an issuer/],
    [{ jti: "x" }, /issuer/],
    [{ key: "short" }, /thumbprint/],
    [{ grantee: "x", scope: "fs:read" }, /fs:read:\*/],
    [{ grantee: "x", scoep: "a.b" }, /scoep/],
    [{ grantee: "x", scope: "net:egress:a.example,b.example" }, /one host/],
    [{ grantee: "spiffe://acme.example/a\r", exact: true }, /control character/],
    [{ issuer: "x", jti: "7 " }, /outer white space/],
    [{ principal: "acct:\u200bada" }, /invisible/],
    [{ grantee: "'spiffe://acme.example/a'" }, /quotes/],
    [{ grantee: "spiffe://*/payments" }, /no wildcard/],
    [{ issuer: "x", jti: "batch-*" }, /no wildcard/],
    [{ grantee: "runtime" }, /client's id.*spiffe:\/\/acme.example\/\*/],
    [{ issuer: "issuer.acme.example" }, /is like https:\/\/issuer.acme.example\./],
    [{ issuer: "issuer.acme.example*" }, /is like https/],
    [{ issuer: "https://Issuer.acme.example/" }, /is like https/],
    [{ issuer: "other, https://issuer.acme.example" }, /is like https/],
  ])("%j, which could not do what it says, is refused", async (body, cause) =>
    expect(await service.call("POST", "/v1/revocations", body)).toMatchObject({
      status: 400,
      body: { detail: expect.stringMatching(cause) },
    }),
  );

  test("a client revokes only in the name of an agent that it acts for, within a quota", async () => {
    const own = await startService({ revocation_quota: 2 });
    const statuses = [];
    for (const issuer of [
      undefined,
      "spiffe://other.example/a",
      "spiffe://acme.*",
      "spiffe://acme.example/a",
      "spiffe://acme.example/b*",
      "spiffe://acme.example/c",
    ]) {
      statuses.push((await own.call("POST", "/v1/revocations", { issuer, grantee: "x" }, TOKENS.runtime)).status);
    }
    expect(statuses).toEqual([403, 403, 403, 201, 201, 429]);
  });
});
