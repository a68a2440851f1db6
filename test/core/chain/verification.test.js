import { sign } from "node:crypto";
import { expect, test } from "@jest/globals";
import { serviceForAll } from "../../kit/lifecycle.js";
import { outcomeOf, TOKENS } from "../../kit/service.js";
import { b64, Chain, jcs, newAgent, newIssuer, newKey, now, sha256 } from "../../kit/tokens.js";

const service = serviceForAll();
const root = (options) => service.chain.grant(["crm.*", "task:delegate"], options);
const child = (options) => root().grant(["crm.read"], options);
const edited = (from, to) => child({ serialize: (payload) => jcs(payload).replace(from, to) });
const scoped = (scope) => service.chain.grant([scope]);

test("an allow reports every gate, the meet and what to open", async () => {
  const chain = root({ constraints: [{ key: "max_rows", max: 100 }] }).grant(["crm.read"], {
    constraints: [{ key: "max_rows", max: 10 }],
    claims: { exp: now() + 60 },
  });
  expect(await service.decide(chain.act("crm.read", { args: { rows: 10 } }))).toEqual({
    decision_id: expect.any(String),
    allow: true,
    profile: "intersect-v1",
    reasons: [],
    gates: {
      verification: "pass",
      intersection: "pass",
      holder: "pass",
      depth: "pass",
      attenuation: "pass",
      freshness: "pass",
      context: "pass",
      scope: "pass",
      endpoint: "not_checked",
      site: "not_checked",
    },
    effective: {
      scopes: ["crm.read"],
      constraints: [{ key: "max_rows", max: 10 }],
      expires_at: chain.hops[1].payload.exp,
    },
    resolved: [[]],
    policy: expect.stringMatching(/^[0-9a-f]{16}$/),
  });
});

test.each(
  Object.entries({
    "an ES256 holder": () => root({ to: newAgent("ES256") }).grant(["crm.read"]),
    "the name EdDSA": () => child({ header: { alg: "EdDSA" } }),
    "a child that the issuer signed": () => child({ byIssuer: true }),
    "a parent bound by cnf.jwk": () =>
      ((to) => root({ to, claims: { cnf: { jwk: to.key.jwk } } }))(newAgent()).grant(["crm.read"]),
    "a leaf bound to a certificate": () => child({ claims: { cnf: { "x5t#S256": sha256("x") } } }),
    "unknown claims, with numbers for names": () =>
      child({ claims: { 10: 1, 9: { "😀": 1, "！": [1e-7, 2 ** 53 - 1] } } }),
  }),
)("%s verifies", async (_, build) => expect(await service.outcome(build().act())).toBe("allow"));

test.each([
  ["another key than the parent's holder's", "signature_invalid", () => child({ signer: newKey() })],
  [
    "the holder's key shown, and another used",
    "signature_invalid",
    () =>
      ((parent) => parent.grant(["crm.read"], { signer: { ...parent.holder.key, privateKey: newKey().privateKey } }))(
        root(),
      ),
  ],
  [
    "a root that brings its own key",
    "signature_invalid",
    () => root({ header: { kid: undefined, jwk: service.issuer.key.jwk } }),
  ],
  [
    "a symmetric key in the header",
    "signature_invalid",
    () => ((key) => root({ claims: { cnf: { jkt: key.jkt } } }).grant(["crm.read"], { signer: key }))(newKey("HS256")),
  ],
  [
    "a private key in the header",
    "signature_invalid",
    () => ((parent) => parent.grant(["crm.read"], { header: { jwk: parent.holder.key.privateJwk } }))(root()),
  ],
  ["the algorithm none", "signature_invalid", () => child({ header: { alg: "none" } })],
  [
    "an algorithm that the issuer does not list",
    "signature_invalid",
    () => root({ to: newAgent("RS256") }).grant(["crm.read"]),
  ],
  [
    "a child of a token that is bound to a certificate",
    "signature_invalid",
    () => root({ claims: { cnf: { "x5t#S256": "x" } } }).grant(["crm.read"]),
  ],
  ["an unknown issuer", "signature_invalid", () => new Chain(newIssuer("https://other.example")).grant(["crm.read"])],
  ["another parent", "par_hash_mismatch", () => child({ claims: { par_hash: sha256("other") } })],
  [
    "a second root",
    "par_hash_mismatch",
    () => child({ byIssuer: true, claims: { del_depth: 0, del_max_depth: 4, par_hash: undefined } }),
  ],
  ["another iss", "issuer_mismatch", () => child({ claims: { iss: "someone" } })],
  ["another principal", "principal_altered", () => child({ claims: { sub: "acct:ceo" } })],
  ["an exp of now", "expired", () => child({ claims: { exp: now() } })],
  ["a future nbf", "expired", () => child({ claims: { nbf: now() + 60 } })],
  ["a future iat", "expired", () => child({ claims: { iat: now() + 60, nbf: now() } })],
  ["white space", "non_canonical", () => edited("{", "{ ")],
  ["members out of order", "non_canonical", () => edited('{"aud"', '{"z":1,"aud"')],
  ["a number spelt another way", "non_canonical", () => edited('"del_depth":1', '"del_depth":1.0')],
  ["a repeated member", "duplicate_member", () => edited('{"aud"', '{"\\u0061ud":"x:y","aud"')],
  ["NaN", "non_finite", () => edited('"del_depth":1', '"del_depth":NaN')],
  ["a number that overflows", "non_finite", () => edited('"del_depth":1', '"del_depth":1e999')],
  ["an unsafe integer", "malformed", () => child({ claims: { big: 2 ** 53 } })],
  ["a lone surrogate", "malformed", () => edited('{"aud"', '{"a":"\\ud800","aud"')],
  ["deep nesting", "malformed", () => edited('{"aud"', `{"a":${"[".repeat(9000)}${"]".repeat(9000)},"aud"`)],
  ["crit", "malformed", () => child({ header: { crit: ["exp"] } })],
  ["both kid and jwk", "malformed", () => child({ header: { kid: "k" } })],
  ["a root with par_hash", "malformed", () => root({ claims: { par_hash: sha256("x") } })],
  ["a root without del_max_depth", "malformed", () => root({ claims: { del_max_depth: undefined } })],
  [
    "a cnf with two different keys",
    "malformed",
    () => child({ claims: { cnf: { jkt: newKey().jkt, jwk: newKey().jwk } } }),
  ],
  ["a ctx that is not strings", "malformed", () => child({ claims: { ctx: { tenant: 1 } } })],
  ["257 scopes", "malformed", () => service.chain.grant(Array.from({ length: 257 }, (_, n) => `s${n}.read`))],
  ["a list of 1,001", "malformed", () => child({ constraints: [{ key: "k", one_of: [...Array(1001).keys()] }] })],
  [
    "a repeated constraint",
    "malformed",
    () =>
      child({
        constraints: [
          { key: "k", max: 1 },
          { key: "k", max: 2 },
        ],
      }),
  ],
  [
    "a call budget on no valid scope",
    "malformed",
    () => child({ constraints: [{ key: "max_calls[*]", max_lifetime: 1 }] }),
  ],
  ...[
    "*",
    "crm.re*",
    "crm.read\n",
    "fs:read",
    "fs:read:data",
    "fs:read:/data/",
    "fs:read:/a//b",
    "fs:read:/a/*",
    "fs:read:/a\tb",
    "net:egress:Example.com",
    "net:egress:a.example:443",
    "net:egress:*.0.1",
    "net:egress:0x7f.1",
    "net:egress:a.*.example",
    "net:egress:bücher.example",
  ].map((scope) => [`the scope ${JSON.stringify(scope)}`, "malformed", () => scoped(scope)]),
])("%s is %s, and no gate runs", async (_, code, build) => {
  const decision = await service.decide(build().act());
  expect(outcomeOf(decision)).toBe(`verification/${code}`);
  expect(decision.fault).toBe("AttestationInvalid");
  expect(Object.values(decision.gates).filter((status) => status !== "not_checked")).toEqual(["fail"]);
  expect(decision.effective).toBeUndefined();
});

test("a missing hop is named, and verification is not checked", async () => {
  const chain = root().grant(["crm.read", "task:delegate"]).grant(["crm.read"]);
  const [a, b, c] = chain.tokens;
  for (const [tokens, hop] of [
    [[], 0],
    [[b, c], 0],
    [[a, c], 1],
  ]) {
    expect(await service.decide({ ...chain.act(), chain: tokens })).toMatchObject({
      fault: "DelegationUnprovable",
      reasons: [{ code: "chain_incomplete", hop }],
      gates: { verification: "not_checked" },
    });
  }
});

test("a chain that is cached lends nothing to one that differs from it", async () => {
  const [chain, other] = [child(), child()];
  for (let sighting = 0; sighting < 3; sighting++)
    for (const known of [chain, other]) expect(await service.outcome(known.act())).toBe("allow");
  const [first, last] = chain.tokens;
  const [header, , signature] = last.split(".");
  const widened = `${header}.${b64(jcs({ ...chain.hops[1].payload, client_id: "x" }))}.${signature}`;
  const resigned = `${first.slice(0, first.lastIndexOf("."))}.${b64(Buffer.alloc(64, 7))}`;
  for (const tokens of [
    [first, widened],
    [resigned, last],
    [other.tokens[0], last],
  ]) {
    expect(await service.outcome({ ...chain.act(), chain: tokens })).toBe("verification/signature_invalid");
  }
});

test("when there are more than 50 reasons, each failing gate still has one", async () => {
  const wide = root({ claims: { ctx: { tenant: "acme" } } }).grant(Array.from({ length: 200 }, (_, n) => `s${n}.read`));
  const decision = await service.decide(wide.request("act", Array(200).fill({ scope: "pay.send" })));
  expect(decision.reasons).toHaveLength(50);
  expect(outcomeOf(decision)).toBe("attenuation/not_narrower context/context_drift scope/scope_not_granted");
});

test("a proof is accepted once for each phase", async () => {
  const chain = child();
  const proof = chain.proof(chain.sender.key, { htu: "https://RECEIVER.example:443/a2a" });
  const outcomes = [];
  for (const phase of ["send", "receive", "receive"])
    outcomes.push(await service.outcome(chain.request(phase, [], { proof: { ...proof, url: `${proof.url}?x=1` } })));
  expect(outcomes).toEqual(["allow", "allow", "holder/holder_binding_failed"]);
});

test.each([
  [{ htm: "GET" }, {}, "htm"],
  [{ htu: "https://other.example/a2a" }, {}, "htu"],
  [{ ath: sha256("other") }, {}, "ath"],
  [{ iat: now() - 600 }, {}, "iat"],
  [{ iat: now() + 600 }, {}, "iat"],
  [{ jti: undefined }, {}, "jti"],
  [{}, { typ: "at+jwt" }, "typ"],
  [{}, { jwk: newKey().jwk }, "signature"],
])("a proof with %j %j is refused, naming its %s", async (claims, header, cause) => {
  const chain = child();
  const { reasons } = await service.decide(
    chain.act("crm.read", { proof: chain.proof(chain.holder.key, claims, header) }),
    TOKENS.gateway,
  );
  expect(reasons).toEqual([{ gate: "holder", code: "holder_binding_failed", message: expect.stringContaining(cause) }]);
});

test("a root and a child that were prepared and then signed are allowed", async () => {
  const [planner, executor] = [newAgent(), newAgent()];
  const mint = async (order, { privateKey }) => {
    const input = (await service.call("POST", "/v1/prepare", order, TOKENS.gateway)).body.signing_input;
    return [...order.chain, `${input}.${b64(sign(null, Buffer.from(input), privateKey))}`];
  };
  const { id: iss, key } = service.issuer;
  const grant = {
    scopes: ["fs:read:/data//reports/", "net:egress:Bücher.example.", "task:delegate"],
    constraints: [
      { key: "a", max: 5 },
      { key: "b", max: 5 },
    ],
  };
  const first = await mint(
    {
      chain: [],
      iss,
      sub: "acct:x",
      del_max_depth: 2,
      signer: { alg: "Ed25519", kid: key.jkt },
      to: { id: planner.id, jwk: planner.key.jwk },
      grant,
      ttl_s: 60,
      ctx: { tenant: "acme" },
    },
    key,
  );
  const order = {
    chain: first,
    signer: { alg: "Ed25519", jwk: planner.key.jwk },
    to: { id: executor.id, jwk: executor.key.jwk },
    grant: { ...grant, constraints: [{ key: "b", max: 1 }] },
    ttl_s: 9999,
  };
  const { effective } = await service.decide({
    phase: "send",
    chain: await mint(order, planner.key),
    audience: executor.id,
    task: { actions: [], context: { tenant: "acme" } },
  });
  expect(effective).toEqual({
    scopes: ["fs:read:/data/reports", "net:egress:xn--bcher-kva.example", "task:delegate"],
    constraints: [
      { key: "b", max: 1 },
      { key: "a", max: 5 },
    ],
    expires_at: expect.closeTo(now() + 60, -1),
  });

  for (const [change, cause] of [
    [{ chain: ["x"] }, /does not verify/],
    [{ chain: [] }, /iss is required/],
    [{ grant: { scopes: ["*"] } }, /not a valid scope/],
    [{ signer: { alg: "Ed25519", jwk: planner.key.privateJwk } }, /private key/],
  ]) {
    expect(await service.call("POST", "/v1/prepare", { ...order, ...change }, TOKENS.gateway)).toMatchObject({
      status: 400,
      body: { detail: expect.stringMatching(cause) },
    });
  }
});
