import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { serviceForAll } from "../../kit/lifecycle.js";
import { scratch } from "../../kit/machine.js";
import { client } from "../../kit/service.js";
import { Chain, newAgent, newIssuer } from "../../kit/tokens.js";

const [own, draft, legacy] = [newIssuer(), newIssuer("draft"), newIssuer("legacy", "HS256")];
const limits = { principals: ["*"], scopes: ["crm.*", "mail.send"] };
const service = serviceForAll({
  clients: [client("runtime", { enforcer: true, acts_for: ["spiffe://acme.example/*"] })],
  issuers: [
    { iss: own.id, jwks: own.key.jwks, ...limits },
    {
      iss: draft.id,
      profile: "adc-04",
      jwks: draft.key.jwks,
      principals: ["*"],
      scopes: [...limits.scopes, "fs:read:/data", "fs:read"],
    },
    { iss: legacy.id, profile: "adc-01", jwks: legacy.key.jwks, algorithms: ["HS256"], ...limits },
  ],
});

const underived = { res_alg: undefined, res_hash: undefined, card_digest: undefined };
const adc04 = (chain, scopes, constraints) => chain.grant(scopes, { constraints, claims: underived });
const adc01 = (chain, scopes, constraints) =>
  ((to) =>
    chain.grant(scopes, {
      to,
      constraints,
      byIssuer: true,
      claims: { ...underived, sub: to.id, client_id: undefined, cnf: undefined, aud: null },
    }))(newAgent());
const legacyRoot = (...constraints) => adc01(new Chain(legacy), ["crm.*", "mail.send"], constraints);

test("adc-04 needs no derivation and no task:delegate", async () => {
  expect(await service.decide(adc04(adc04(new Chain(draft), ["crm.*"]), ["crm.read"]).act())).toMatchObject({
    allow: true,
    profile: "adc-04",
  });
});

test("a token cannot pick a weaker profile than its issuer's", async () => {
  expect(await service.outcome(adc04(new Chain(own), ["crm.read"]).act())).toBe(
    "intersection/algorithm_unsupported intersection/card_digest_missing",
  );
  expect(await service.outcome(adc01(new Chain(draft), ["crm.read"]).act())).toBe("verification/malformed");
});

test("under adc-04 a scope that looks like a file's is opaque", async () => {
  const chain = adc04(new Chain(draft), ["fs:read:/data", "fs:read"]);
  expect(await service.outcome(chain.act("fs:read:/data", { narrow: { scopes: ["fs:read:/data"] } }))).toBe("allow");
  expect(await service.outcome(chain.act("fs:read", { resource: "/data" }))).toBe("scope/scope_not_granted");
});

test("adc-01: sub is the holder, a null aud is not checked, and no proof is possible", async () => {
  const chain = adc01(legacyRoot(), ["crm.read"]);
  expect(await service.outcome({ ...chain.act(), audience: "anything" })).toBe("allow");
  expect(await service.outcome(chain.request("receive", []))).toBe("allow");
  expect(await service.outcome(chain.act("crm.read", { proof: chain.proof(chain.holder.key) }))).toBe(
    "holder/holder_binding_failed",
  );
  expect(await service.outcome(adc01(new Chain(legacy), ["User.Read"]).act())).toBe("verification/malformed");
});

test("adc-01: an egress rank has its order implied", async () => {
  const chain = legacyRoot({ key: "egress", rank: "internal" });
  expect(await service.outcome(chain.act("crm.read", { args: { egress: "none" } }))).toBe("allow");
  expect(await service.outcome(chain.act("crm.read", { args: { egress: "any" } }))).toBe("scope/ceiling_exceeded");
});

test("adc-01: a max on calls is a budget, counted by scope", async () => {
  const chain = legacyRoot(
    { key: "max_calls", max: 3 },
    { key: "max_calls[crm.*]", type: "max_calls", max: 1, applies_to: "crm.*" },
  );
  const outcomes = [];
  for (const scope of ["crm.read", "crm.export", "mail.send", "mail.send", "mail.send"])
    outcomes.push((await service.decide(chain.act(scope))).allow);
  expect(outcomes).toEqual([true, false, true, true, false]);
});

test("adc-01: a list may name its argument, and a child cannot change that", async () => {
  const bound = { key: "region", type: "allow", one_of: ["eu"], field: "where" };
  const chain = legacyRoot(bound);
  expect(await service.outcome(chain.act("crm.read", { args: { where: "eu", region: "cn" } }))).toBe("allow");
  expect(await service.outcome(chain.act("crm.read", { args: { where: "cn", region: "eu" } }))).toBe(
    "scope/ceiling_exceeded",
  );
  expect(await service.outcome(adc01(chain, ["crm.read"], [{ ...bound, field: "other" }]).request("send", []))).toBe(
    "attenuation/not_narrower",
  );
  expect(await service.outcome(legacyRoot({ ...bound, type: "deny" }).act())).toBe("verification/malformed");
});

test("hopgate verify checks any profile offline, at a given time and audience", async () => {
  const chain = adc04(adc04(new Chain(draft), ["crm.*"]), ["crm.read"]);
  const file = join(scratch({ "chain.json": chain.tokens }), "chain.json");
  const verify = async (...args) =>
    service
      .cli("verify", "--json", ...args, file)
      .then(({ status, json }) => [status, json.reasons[0]?.code, json.gates.context]);
  const { exp } = chain.hops[1].payload;
  expect(
    await Promise.all([
      verify("--at", String(exp - 1)),
      verify("--at", String(exp)),
      verify("--audience", chain.holder.id),
      verify("--audience", "other"),
    ]),
  ).toEqual([
    [0, undefined, "not_checked"],
    [1, "expired", "not_checked"],
    [0, undefined, "pass"],
    [1, "audience_mismatch", "fail"],
  ]);
});
