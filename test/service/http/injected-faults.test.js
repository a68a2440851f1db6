// A fault at each step of a decision, in a service that runs in this process.
import { afterAll, afterEach, beforeAll, expect, jest, test } from "@jest/globals";
import { LogWriter } from "../../../dist/service/audit/log-writer.js";
import { ChainVerifier } from "../../../dist/core/chain/verifier.js";
import { createLogger } from "../../../dist/core/runtime/logger.js";
import { loadConfig } from "../../../dist/service/config/load.js";
import { EndpointInspector } from "../../../dist/service/endpoint/inspector.js";
import { Engine, EvaluationError } from "../../../dist/core/policy/engine.js";
import { Resolver } from "../../../dist/core/resolve/resolver.js";
import { serve } from "../../../dist/service/workers/serve.js";
import { RevocationView } from "../../../dist/service/state/revocation-view.js";
import { SqliteStore } from "../../../dist/service/state/sqlite.js";
import { StatusLists } from "../../../dist/service/status/status-lists.js";
import { eventually } from "../../kit/machine.js";
import { Service } from "../../kit/service.js";

const service = new Service();
let server;
beforeAll(async () => {
  server = await serve(loadConfig(service.configFile), createLogger("silent"));
  service.url = server.url;
});
afterAll(() => server.stop());
afterEach(() => jest.restoreAllMocks());

/** It takes every step: a proof, a budget, a target and a status. */
function request() {
  const chain = service.chain.grant(["crm.read"], {
    constraints: [{ key: "max_calls", max_lifetime: 1 }],
    claims: { status: {} },
  });
  jest.spyOn(StatusLists.prototype, "check").mockResolvedValue([{ hop: 0, status: 0 }]);
  return chain.request("send", [{ scope: "crm.read" }], { proof: chain.proof(service.issuer.key), target: {} });
}

test.each([
  [ChainVerifier, "verify"],
  [Resolver, "resolve"],
  [EndpointInspector, "inspect"],
  [StatusLists, "check"],
  [SqliteStore, "revocations"],
  [SqliteStore, "transact"],
  [RevocationView, "matching"],
  [Engine, "evaluate"],
  [LogWriter, "commit"],
])("%p.%s throws: a 503, and the service recovers", async (step, method) => {
  const asked = request();
  const fault = jest.spyOn(step.prototype, method).mockImplementation(() => {
    throw new Error("a secret detail");
  });
  const { status, body } = await service.post(asked);
  expect([status, body.allow]).toEqual([503, false]);
  expect(body.detail).not.toContain("secret");
  fault.mockRestore();
  await eventually(async () => expect(await service.outcome(request())).toBe("allow"));
});

const evaluate = Engine.prototype.evaluate;
const GATES = {
  hop: ["as_signed", "intersection", "depth", "attenuation", "authority"],
  request: ["intersection", "holder", "freshness", "context", "scope", "endpoint"],
  charges: ["charged", "amounts"],
};
const DAMAGED_VALUES = [undefined, true, { waived: [] }];
const faults = Object.entries(GATES).flatMap(([entry, members]) => [
  [
    entry,
    "traps",
    () => {
      throw new EvaluationError("unreachable");
    },
  ],
  [entry, "gives true", () => true],
  ...members.flatMap((member) =>
    DAMAGED_VALUES.map((value) => [
      entry,
      `gives ${JSON.stringify(value)} for ${member}`,
      (result) => ({ ...result, [member]: value }),
    ]),
  ),
]);

/** Has the policy's answers at one entry point changed on their way out. */
function alterAnswers(altered, alter) {
  jest.spyOn(Engine.prototype, "evaluate").mockImplementation(function (entry, input) {
    const result = evaluate.call(this, entry, input);
    return entry === altered ? alter(result, input) : result;
  });
}

test.each([
  ...faults,
  ...["max_depth", "root_mins"].flatMap((member) =>
    DAMAGED_VALUES.map((value) => [
      "hop",
      `gives ${JSON.stringify(value)} for as_signed.${member}`,
      ({ as_signed: rest }) => ({ as_signed: { ...rest, [member]: value } }),
    ]),
  ),
  ["request", "leaves the holder unchecked", (result) => ({ ...result, holder: "not_checked" })],
  ["request", "gives no reason", (result) => ({ ...result, scope: [] })],
])("the entry point %s %s: no allow", async (broken, _, damage) => {
  alterAnswers(broken, damage);
  expect((await service.post(request())).body.allow).toBe(false);
});

/** What the policy answers for a hop that passes, and whose own grant is not the intersection. */
function inFull({ as_signed: rest }, { hop: { token } }) {
  const authority = { scopes: token.scopes, constraints: token.constraints, expires_at: token.exp, ...rest };
  return { intersection: "pass", depth: "pass", attenuation: "pass", authority };
}

test("a hop's full answer allows only while each of its members is sound", async () => {
  alterAnswers("hop", inFull);
  expect(await service.outcome(request())).toBe("allow");
  for (const member of GATES.hop)
    for (const value of DAMAGED_VALUES) {
      alterAnswers("hop", (result, input) => ({ ...inFull(result, input), [member]: value }));
      expect([member, value, (await service.post(request())).body.allow]).toEqual([member, value, false]);
    }
});
