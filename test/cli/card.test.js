import { createServer } from "node:https";
import { join } from "node:path";
import { verifyAgentCardSignature } from "@a2a-js/sdk";
import { expect, jest, test } from "@jest/globals";
import { agentCard, attestation, CA, certificate, server, signCard } from "../kit/endpoints.js";
import { afterThisTest } from "../kit/lifecycle.js";
import { cli, freePort, listening, scratch } from "../kit/machine.js";
import { Service } from "../kit/service.js";
import { jcs, newKey, sha256 } from "../kit/tokens.js";

const UNIT = "spiffe://vendor.example/unit-a";
const [key, ca] = [newKey(), certificate(CA)];
const trust = {
  card_signers: [{ principal: UNIT, jwks: key.jwks }],
  federations: [{ ca_file: ca.certFile, principals: ["spiffe://vendor.example/*"] }],
};

/** An agent on loopback. `cardFor` and `identityFor` are given its endpoint's URL. */
async function startAgent(names, cardFor = (url) => signCard(agentCard(url), key), identityFor = undefined) {
  const leaf = certificate(server(...names), ca);
  const agent = createServer(leaf, ({ url: path }, response) => {
    if (identityFor) response.setHeader("agent-identity", identityFor(`${origin}/a2a`, leaf));
    response.end(path === "/.well-known/agent-card.json" ? JSON.stringify(cardFor(`${origin}/a2a`)) : "");
  });
  const origin = `https://unit-a.vendor.localhost:${await listening(agent)}`;
  afterThisTest(() => agent.close().closeAllConnections());
  return origin;
}

async function check(origin, config = {}, ...args) {
  const { status, json } = await new Service({ ...trust, ...config }).cli("card", "check", origin, "--json", ...args);
  return [
    status,
    json.endpoints[0].checks.filter((each) => each.message).map(({ code, status: result }) => `${result} ${code}`),
  ];
}

test("card check accepts an endpoint with its own certificate, or with an attestation", async () => {
  const certified = await startAgent(["DNS:unit-a.vendor.localhost", `URI:${UNIT}`]);
  const attested = await startAgent(["DNS:unit-a.vendor.localhost"], undefined, (url, leaf) =>
    attestation(key, UNIT, url, leaf),
  );
  expect([await check(certified), await check(attested)]).toEqual([
    [0, []],
    [0, []],
  ]);
  expect(await check(certified, {}, "--principal", "spiffe://vendor.example/unit-b")).toEqual([
    1,
    ["fail grantee_mismatch"],
  ]);
});

test("card check shows a shared gateway for what it is, with the remedy", async () => {
  const gateway = await startAgent(["DNS:*.vendor.localhost", "URI:spiffe://vendor.example/unit-b"]);
  expect(await check(gateway)).toEqual([1, ["fail wildcard_certificate", "fail principal_mismatch"]]);
  expect((await new Service(trust).cli("card", "check", gateway)).stdout).toMatch(
    /FAIL +the certificate is not a shared wildcard\n.*it needs its own certificate/,
  );
});

test("card check shows what an exception waives, and what it does not", async () => {
  const origin = await startAgent(["DNS:*.vendor.localhost"], agentCard);
  const waiving = (...waive) => ({
    endpoint_exceptions: [
      { principal: "saas", url: `${origin}/a2a`, expires: "2999-01-01", waive, reason: "Reviewed" },
    ],
  });
  expect(await check(origin, waiving("card_unsigned"))).toEqual([
    1,
    ["waived card_unsigned", "fail wildcard_certificate", "fail principal_unattested"],
  ]);
  expect((await check(origin, waiving("card_unsigned", "wildcard_certificate", "principal_unattested")))[0]).toBe(0);
});

test("card check tells an endpoint that is down from a card that cannot be had", async () => {
  const closed = `https://127.0.0.1:${await freePort()}`;
  expect(await check(await startAgent(["DNS:a"], () => signCard(agentCard(closed), key)))).toEqual([
    1,
    ["fail target_missing"],
  ]);
  expect(await new Service(trust).cli("card", "check", closed)).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/cannot be fetched.*ECONNREFUSED/),
  });
});

test("card sign makes a card that the A2A SDK verifies, and card digest ignores its signatures", async () => {
  const card = { ...agentCard("https://a.example/"), description: "" };
  const cwd = scratch({
    "card.json": `\uFEFF${JSON.stringify(card)}\r\n`,
    "key.pem": key.privateKey.export({ type: "pkcs8", format: "pem" }),
  });
  const signed = (
    await cli(["card", "sign", "card.json", "--key", "key.pem", "--out", "signed.json", "--json"], { cwd })
  ).json;
  jest.spyOn(console, "debug").mockImplementation(() => undefined);
  await expect(verifyAgentCardSignature(() => key.jwk)(signed)).resolves.toBeUndefined();
  expect((await cli(["card", "digest", join(cwd, "signed.json")])).stdout).toBe(`${sha256(jcs(card))}\n`);
  expect(await cli(["card", "sign", "card.json", "--key", "key.pem", "--x5c", ca.certFile], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/not for the key/),
  });
});
