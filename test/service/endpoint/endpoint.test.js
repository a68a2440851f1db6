import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { canonicalizeAgentCard, generateAgentCardSignature } from "@a2a-js/sdk";
import { expect, test } from "@jest/globals";
import { agentCard, attestation, CA, certificate, server, signCard } from "../../kit/endpoints.js";
import { serviceForAll } from "../../kit/lifecycle.js";
import { eventually, run, scratch } from "../../kit/machine.js";
import { outcomeOf, TOKENS } from "../../kit/service.js";
import { jcs, newKey, now } from "../../kit/tokens.js";

const [UNIT, SIBLING, SAAS, ROTATING] = [
  "spiffe://vendor.example/unit-a",
  "spiffe://vendor.example/unit-b",
  "https://saas.example/agent",
  "spiffe://vendor.example/rotating",
];
const HOST = "agents.vendor.example";
const URL_ = `https://${HOST}/a2a`;
const keys = { Ed25519: newKey(), ES256: newKey("ES256"), RS256: newKey("RS256") };
const [key, rotatingKey] = [keys.Ed25519, newKey()];
const rotatingFile = join(scratch({ jwks: rotatingKey.jwks }), "jwks");
const [federation, web, constrained] = [
  certificate(CA),
  certificate(CA),
  certificate([...CA, "nameConstraints=critical,permitted;DNS:other.example"]),
];
const NAMES = [`DNS:${HOST}`, `URI:${UNIT}`];
const [own, webLeaf] = [certificate(server(...NAMES), federation), certificate(server(NAMES[0]), web)];

const service = serviceForAll({
  card_signers: [
    { principal: UNIT, jwks: { keys: Object.values(keys).flatMap(({ jwks }) => jwks.keys) } },
    { principal: ROTATING, jwks_file: rotatingFile },
  ],
  federations: [federation, constrained].map(({ certFile }) => ({
    ca_file: certFile,
    principals: ["spiffe://vendor.example/*"],
  })),
  tls_ca_files: [web.certFile],
  endpoint_exceptions: [
    {
      principal: SAAS,
      url: URL_,
      expires: "2999-01-01",
      waive: ["card_unsigned", "principal_unattested"],
      reason: "Review 114",
    },
  ],
});

const plain = agentCard(URL_, { principal: UNIT });
const legacy = {
  name: "Old",
  protocolVersion: "0.3.0",
  url: URL_,
  additionalInterfaces: [{ url: `${URL_}/rest`, transport: "HTTP+JSON" }],
  capabilities: {},
};

function request({ card = signCard(plain, key), holder = UNIT, path = [own], ...target } = {}) {
  const chain = service.chain.grant(["crm.read"], { to: { id: holder, key: newKey() }, card });
  return chain.request("send", [], {
    target: { card, url: URL_, certificates: path.map(({ cert }) => cert), ...target },
  });
}
const outcome = (options) => service.outcome(request(options));
const certified = (...path) => signCard(plain, path[0].signer, { x5c: path.map(({ der }) => der.toString("base64")) });

test.each(Object.keys(keys))("a card signed with %s verifies as served, and as the A2A SDK signs it", async (alg) => {
  const card = { ...plain, description: "", vendorField: 1 };
  const bySdk = await generateAgentCardSignature(keys[alg].privateKey, { alg, kid: keys[alg].jkt, typ: "JOSE" })(card);
  expect([await outcome({ card: signCard(card, keys[alg]) }), await outcome({ card: bySdk })]).toEqual([
    "allow",
    "allow",
  ]);
});

test("a card verifies as Python signs it, and as the specification says, but not once it is changed", async () => {
  const byPython = async (value) => {
    const program =
      "import json,sys; print(json.dumps(json.loads(sys.argv[1], parse_int=float), separators=(',',':'), sort_keys=True))";
    return (await run("python3", ["-c", program, JSON.stringify(value)])).stdout.trim();
  };
  const accented = { ...agentCard(URL_, { principal: UNIT, sizes: [2, -0.5] }), description: 'Zürich "7" \u007f 🚀' };
  const old = { ...legacy, description: "Zürich", preferredTransport: "JSONRPC" };
  const defaults = { protocolVersion: undefined, preferredTransport: undefined, capabilities: undefined };
  const emptied = { ...plain, description: "", skills: [] };
  const cards = [
    signCard(accented, key, {}, await byPython(accented)),
    signCard(old, key, {}, await byPython({ ...old, ...defaults })),
    signCard({ ...emptied, securityRequirements: [] }, key, {}, jcs(emptied)),
  ];
  for (const card of cards) {
    expect(await outcome({ card })).toBe("allow");
    expect(await outcome({ card: { ...card, description: "Zörich" } })).toBe("endpoint/card_signature_invalid");
  }
});

test("a v0.3 card's URLs count only if its signature covers them", async () => {
  expect(await outcome({ card: signCard(legacy, key), url: `${URL_}/rest` })).toBe("allow");
  expect(await outcome({ card: signCard(legacy, key, {}, canonicalizeAgentCard(legacy)) })).toBe(
    "endpoint/url_not_in_card",
  );
});

test("what is added to a card outside its pruned form is no interface, and still vetoes", async () => {
  const signed = signCard(plain, key, {}, canonicalizeAgentCard(plain));
  expect(await outcome({ card: { ...signed, url: `${URL_}/added` }, url: `${URL_}/added` })).toBe(
    "endpoint/url_not_in_card",
  );
  expect(
    await outcome({ card: { ...agentCard(URL_, { principal: UNIT, scopes: [] }), signatures: signed.signatures } }),
  ).toBe("intersection/card_cannot_honor");
});

test.each([
  [
    "two spellings of a field",
    signCard({ ...plain, supported_interfaces: [] }, key),
    /supported_interfaces and supportedInterfaces/,
  ],
  [
    "two hopgate extensions",
    signCard({ ...plain, capabilities: { extensions: [0, 1].map(() => plain.capabilities.extensions[0]) } }, key),
    /twice/,
  ],
  ["signatures that are not a list", { ...plain, signatures: "yes" }, /protected and signature/],
  ["a shape that the SDK cannot read", { ...signCard(plain, key), skills: [null] }, /changed after signing/],
  ["an unknown key", signCard(plain, newKey()), /no entry of card_signers/],
  ["HS256", signCard(plain, newKey("HS256")), /algorithm "HS256"/],
  ["an x5c under a web CA", certified(certificate(server(`URI:${UNIT}`), web)), /not issued under any of federations/],
  [
    "an x5c for two principals",
    certified(certificate(server(`URI:${UNIT}`, `URI:${SIBLING}`), federation)),
    /exactly one URI SAN/,
  ],
  [
    "an x5c whose key may not sign",
    certified(certificate(["keyUsage=critical,keyAgreement", `subjectAltName=URI:${UNIT}`], federation)),
    /digitalSignature/,
  ],
])("a card with %s is refused, with the cause", async (_, card, cause) => {
  expect((await service.decide(request({ card }))).reasons[0]).toMatchObject({
    code: "card_signature_invalid",
    message: expect.stringMatching(cause),
  });
});

test("a card key and an endpoint may be certified through an intermediate", async () => {
  const intermediate = certificate(
    ["basicConstraints=critical,CA:true,pathlen:0", CA[1], "nameConstraints=critical,permitted;DNS:vendor.example"],
    federation,
  );
  const leaf = certificate(server(...NAMES), intermediate);
  expect(await outcome({ card: certified(leaf, intermediate), path: [leaf, intermediate] })).toBe("allow");
});

function pathThrough(...levels) {
  return levels.reduce((path, extensions) => [certificate(extensions, path[0] ?? federation), ...path], []);
}

test.each([
  ["an issuer that is no CA", () => pathThrough(["basicConstraints=CA:false"], server(...NAMES)), /invalid CA/],
  [
    "an issuer that may not sign certificates",
    () => pathThrough([CA[0], "keyUsage=critical,digitalSignature"], server(...NAMES)),
    /invalid CA|key usage/,
  ],
  [
    "a path past its length",
    () => pathThrough(["basicConstraints=critical,CA:true,pathlen:0", CA[1]], CA, server(...NAMES)),
    /path length/,
  ],
  [
    "one name outside the constraints, among others inside",
    () =>
      pathThrough(
        [...CA, "nameConstraints=critical,permitted;DNS:other.example"],
        server("DNS:a.other.example", ...NAMES),
      ),
    /permitted subtree/,
  ],
  [
    "a name outside the root's own constraints",
    () => [certificate(server(...NAMES), constrained)],
    /permitted subtree/,
  ],
  ["a client certificate", () => pathThrough(["extendedKeyUsage=clientAuth", `subjectAltName=${NAMES}`]), /purpose/],
  [
    "an unknown critical extension",
    () => pathThrough([...server(...NAMES), "1.2.3.4=critical,ASN1:NULL"]),
    /critical extension/,
  ],
  ["a SHA-1 signature", () => [certificate(server(...NAMES), federation, ["-days", "2", "-sha1"])], /too weak/],
  ["an expired certificate", () => [certificate(server(...NAMES), federation, ["-days", "0"])], /expired/],
  ["a sound certificate behind a stranger's leaf", () => [certificate(server(...NAMES)), own], /self.signed/],
  ["text that is no certificate", () => [{ cert: "hello" }], /no PEM certificate/],
])("%s is untrusted", async (_, build, cause) => {
  const asked = request({ path: build() });
  await eventually(
    async () =>
      expect((await service.decide(asked)).reasons[0]).toMatchObject({
        code: "certificate_untrusted",
        message: expect.stringMatching(cause),
      }),
    3,
  );
});

test("a URI that only reads like two names is one", async () => {
  const tricky = certificate(
    [
      ...server().slice(0, -1),
      "subjectAltName=@names",
      "[names]",
      `DNS=${HOST}`,
      `URI=spiffe://vendor.example/x, URI:${UNIT}`,
    ],
    federation,
  );
  expect((await service.decide(request({ path: [tricky] }))).reasons).toEqual([
    expect.objectContaining({ code: "principal_mismatch", message: expect.stringContaining("/x, URI:") }),
  ]);
});

test.each([
  ["for another URL", { url: `${URL_}/other` }],
  ["for another certificate", { "x5t#S256": "other" }],
  ["that lasts too long", { exp: now() + 3600 }],
  ["dated ahead", { iat: now() + 200, exp: now() + 300 }],
])("an attestation %s attests nothing", async (_, claims) => {
  expect(await outcome({ path: [webLeaf], attestation: attestation(key, UNIT, URL_, webLeaf, claims) })).toBe(
    "endpoint/principal_unattested",
  );
});

test("a cached target does not outlive its attestation", async () => {
  const exp = now() + 3;
  const asked = request({ path: [webLeaf], attestation: attestation(key, UNIT, URL_, webLeaf, { exp }) });
  expect(await service.outcome(asked)).toBe("allow");
  await eventually(() => expect(Date.now()).toBeGreaterThan(exp * 1000));
  expect(await service.outcome(asked)).toBe("endpoint/principal_unattested");
});

test("a cached card does not outlive its signer's key", async () => {
  const asked = request({
    holder: ROTATING,
    card: signCard(agentCard(URL_), rotatingKey),
    path: [certificate(server(NAMES[0], `URI:${ROTATING}`), federation)],
  });
  expect(await service.outcome(asked)).toBe("allow");
  writeFileSync(rotatingFile, '{"keys":[]}');
  expect(await service.outcome(asked)).toBe("endpoint/card_signature_invalid");
});

test("an exception shows in the answer, the log and the metrics, and does not excuse an ambiguous card", async () => {
  const vendor = { holder: SAAS, card: legacy, path: [webLeaf] };
  const decision = await service.decide(request(vendor));
  expect([
    outcomeOf(decision),
    decision.gates.endpoint,
    decision.waived.map(({ code, reason }) => `${code} ${reason}`).sort(),
  ]).toEqual(["allow", "waived", ["card_unsigned Review 114", "principal_unattested Review 114"]]);
  expect((await service.call("GET", `/v1/decisions/${decision.decision_id}`)).body.waived).toEqual(decision.waived);
  expect(await service.metric('hopgate_endpoint_waivers_total{code="card_unsigned"}')).toBe(1);
  expect(await outcome({ ...vendor, card: { ...legacy, additional_interfaces: [] } })).toBe(
    "endpoint/card_signature_invalid",
  );
});

test.each(["http://127.0.0.1\\@other.example/", "http://user@127.0.0.1/", "not a URL"])(
  "%s is not a local host",
  async (url) => {
    expect(await outcome({ holder: "spiffe://acme.example/a", card: {}, path: [], url })).toBe(
      "endpoint/target_missing",
    );
  },
);

test("one client's backlog of certificate paths is a 503 for that client alone", async () => {
  // White space makes each a path that has not been checked.
  const unseen = (n) => request({ path: [{ cert: own.cert + "\n".repeat(n) }] });
  const [mine, ...theirs] = Array.from({ length: 201 }, (_, n) => unseen(n + 1));
  const flood = theirs.map((asked) => service.post(asked));
  await Promise.any(flood.map(async (answer) => expect((await answer).status).toBe(503)));
  expect((await service.decide(mine, TOKENS.gateway)).gates.endpoint).toBe("pass");
  await Promise.all(flood);
});
