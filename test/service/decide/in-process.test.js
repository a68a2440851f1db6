// A service in the test's own process: the SDK cannot tell it from one over HTTP, and its configuration can be swapped.
import { expect, test } from "@jest/globals";
import { builtInBundle } from "../../../dist/core/policy/bundle.js";
import { Hopgate } from "../../../dist/sdk/index.js";
import { loadConfig } from "../../../dist/service/config/load.js";
import { configure } from "../../../dist/service/decide/configured.js";
import { inProcessDecider } from "../../../dist/service/decide/in-process.js";
import { openService } from "../../../dist/service/decide/service.js";
import { createLogger } from "../../../dist/core/runtime/logger.js";
import { identifyStore } from "../../../dist/service/state/identify.js";
import { afterThisTest, serviceForAll } from "../../kit/lifecycle.js";
import { outcomeOf, Service, TOKENS } from "../../kit/service.js";
import { newKey } from "../../kit/tokens.js";

const remote = serviceForAll();
const chain = remote.chain.grant(["crm.read"], { constraints: [{ key: "max_rows", max: 10 }] });
const agent = { id: chain.holder.id, key: chain.holder.key.privateJwk };
const logger = createLogger("silent");

async function openInProcess() {
  const files = new Service({}, remote.issuer);
  const config = loadConfig(files.configFile);
  const store = await identifyStore(config, false, logger);
  const service = await openService({ config, store, slot: 0, workers: 1, bundle: builtInBundle() }, logger);
  afterThisTest(() => service.close());
  return { files, service };
}

const callTool = (gate, rows) =>
  gate.run({ chain: chain.tokens }, () => gate.tool({ scope: "crm.read" }, (args) => args)({ rows }));

test.each([
  ["an allowed tool call", TOKENS.runtime, (gate) => callTool(gate, 5), { rows: 5 }],
  ["a denied tool call", TOKENS.runtime, (gate) => callTool(gate, 50), { denied: true }],
  [
    "a chain that is no chain",
    TOKENS.runtime,
    (gate) => gate.require({ ...chain.act(), chain: ["x"] }),
    { name: "AttestationInvalid" },
  ],
  [
    "a malformed request",
    TOKENS.runtime,
    (gate) => gate.decide({ phase: "act" }),
    { name: "DecisionUnavailable", status: 400 },
  ],
  ["an unknown token", "unknown-token-0123456789", (gate) => gate.decide(chain.act()), { status: 401 }],
  ["a client without the role", TOKENS.admin, (gate) => gate.decide(chain.act()), { status: 403 }],
  [
    "a call that proves nothing",
    TOKENS.runtime,
    (gate) => gate.requireCall({ audience: agent.id }),
    { name: "AttestationInvalid" },
  ],
])("%s ends the same over HTTP and in the process", async (_, token, ask, expected) => {
  const { service } = await openInProcess();
  const gates = [
    new Hopgate({ url: remote.url, token, agent }),
    new Hopgate({ decider: inProcessDecider(service, token), agent }),
  ];
  const failureOf = ({ name, status, reasons }) => ({ name, status, reasons });
  const [overHttp, inProcess] = await Promise.all(gates.map((gate) => ask(gate).catch(failureOf)));
  expect(overHttp).toMatchObject(expected);
  expect({ ...inProcess, decision_id: undefined }).toEqual({ ...overHttp, decision_id: undefined });
});

test("a swapped configuration leaves nothing of the old one, and the log still verifies and replays", async () => {
  const { files, service } = await openInProcess();
  const decider = inProcessDecider(service, TOKENS.runtime);
  const outcome = async () => outcomeOf(await decider.decide(chain.act("crm.read", { args: { rows: 5 } })));
  const swap = async (changes) => {
    files.configure(changes);
    const old = service.configured;
    service.configured = await configure(loadConfig(files.configFile), builtInBundle(), logger);
    old.close();
  };
  // Three times, so that the chain and its verdicts are remembered.
  expect([await outcome(), await outcome(), await outcome()]).toEqual(["allow", "allow", "allow"]);

  const [runtime] = files.config.clients;
  await swap({ clients: [{ ...runtime, narrow: { scopes: ["mail.*"] } }] });
  expect(await outcome()).toBe("scope/scope_not_granted");
  expect((await files.cli("audit", "verify")).status).toBe(0);
  expect(await files.cli("audit", "replay")).toMatchObject({ status: 0 });

  await swap({ issuers: [{ iss: remote.issuer.id, jwks: newKey().jwks }] });
  expect(await outcome()).toBe("verification/signature_invalid");
  await swap({ clients: [{ ...runtime, token_sha256: "0".repeat(64) }] });
  await expect(outcome()).rejects.toMatchObject({ status: 401 });
});
