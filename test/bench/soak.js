// Half an hour of mixed load, with revocations, approvals, marks, a sink, a sidecar, and an edit every few seconds.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { requestOf } from "../../dist/demo/agent.js";
import { guardClient, withGrant } from "../../dist/sdk/a2a/index.js";
import { Hopgate } from "../../dist/sdk/index.js";
import { cli, eventually, listening, scratch, sleep, writeFiles } from "../kit/machine.js";
import { client, TOKENS } from "../kit/service.js";
import { Sidecar } from "../kit/sidecar.js";
import { ask, extend, memoryMb, newService, parentOf, times, withService } from "./harness.js";

const SECONDS = Number(process.env.SOAK_SECONDS ?? 1800);
const APPROVER = "controller-token-0123456789";
const edit = (n) => ({
  "site/rule.rego": `package hopgate.site
    deny contains {"code": "blocked", "message": "Edit ${n}"} if input.task.id == "blocked"
    needs_approval contains {"code": "large", "message": "It is large"} if input.task.id == "large"
    mark contains "secret" if input.task.id == "secret"
    deny contains {"code": "leak", "message": "It would leak"} if { "secret" in input.marks; input.task.id == "mail" }`,
});
const policyDir = scratch(edit(0));
let shipped = 0;
const sink = createServer(async (request, response) => {
  const lines = (await text(request)).split("\n").filter(Boolean);
  shipped += lines.filter((line) => JSON.parse(line).type === "decision").length;
  response.end();
});
const service = newService({
  policy_dir: policyDir,
  decision_log: { sink: { url: `http://127.0.0.1:${await listening(sink)}` } },
});
service.configure({ clients: [...service.config.clients, client("controller", { roles: ["approver"] })] });
const BUDGET = [{ key: "max_calls", max_subtree: 1e9 }];
const [parents, budgeted] = [times(200, (n) => parentOf(n)), times(200, (n) => extend(parentOf(n, BUDGET), n, BUDGET))];
const known = parents.map((parent, n) => extend(parent, n));
let [decisions, edits, slowestEditMs] = [0, 0, 0];

async function expectOutcome(request, expected) {
  assert.equal(await service.outcome(request), expected);
  decisions++;
}

async function approveOnce(request) {
  const { approval } = await service.decide(request);
  decisions++;
  assert.equal((await service.call("POST", `/v1/approvals/${approval.id}`, { approve: true }, APPROVER)).status, 200);
  await expectOutcome(request, "allow");
  await expectOutcome(request, "site/approval_required");
}

/** Returns a function that hands a task to the agent behind the sidecar: one decision on each side. */
async function hopsTo(sidecar) {
  const { tokens: chain, holder } = parents[0];
  const agent = { id: holder.id, key: holder.key.privateJwk };
  const gate = new Hopgate({ url: service.url, token: TOKENS.runtime, agent });
  const peer = await guardClient(gate).createFromUrl(sidecar.url);
  const grant = withGrant({ to: sidecar.id, scopes: ["crm.read"] });
  return async () => {
    await gate.run({ chain, context: { tenant: "acme" } }, () => peer.sendMessage(requestOf("answer"), grant));
    decisions += 2;
  };
}

const MIX = [
  (n) => expectOutcome(ask("act", known[n % 200], n), "allow"),
  (n) => expectOutcome(ask("act", budgeted[n % 200], n), "allow"),
  (n) => expectOutcome(ask("act", known[n % 200], n, { id: "blocked" }), "site/blocked"),
  async (n) => {
    const chain = extend(parentOf(n), n);
    await expectOutcome(ask("send", chain, n), "allow");
    if (n % 50 !== 3) return;
    await expectOutcome(ask("act", chain, n, { id: "mail" }), "allow");
    await expectOutcome(ask("act", chain, n, { id: "secret" }), "allow");
    await expectOutcome(ask("act", chain, n, { id: "mail" }), "site/leak");
    await approveOnce(ask("act", chain, n, { id: "large" }));
  },
  async (n) => {
    const chain = extend(parents[n % 200], n);
    await expectOutcome(ask("send", chain, n), "allow");
    await expectOutcome(ask("receive", chain, n, { proof: chain.proof(chain.sender.key) }), "allow");
    if (n % 250 !== 4) return;
    const { id } = await service.revoke({ issuer: chain.sender.id, jti: chain.hops[2].payload.jti });
    await expectOutcome(ask("act", chain, n), "freshness/revoked");
    if (n % 500 === 4) assert.equal((await service.call("DELETE", `/v1/revocations/${id}`)).status, 204);
  },
];

const plain = fork(new URL("plain-agent.mjs", import.meta.url));
const [{ agentUrl }] = await once(plain, "message");

async function editPolicy() {
  const revision = async () => (await service.call("GET", "/v1/policy")).body.revision;
  const [before, startedAt] = [await revision(), Date.now()];
  writeFiles(policyDir, edit(++edits));
  await eventually(async () => assert.notEqual(await revision(), before));
  slowestEditMs = Math.max(slowestEditMs, Date.now() - startedAt);
}

async function editConfiguration() {
  const name = `visitor-${++edits}`;
  service.configure({ clients: [...service.config.clients.slice(0, 4), client(name, { roles: ["admin"] })] });
  await eventually(async () =>
    assert.equal((await service.call("GET", "/v1/policy", undefined, `${name}-token-0123456789`)).status, 200),
  );
}

await withService(service, async () => {
  const linesAtStart = service.logged.length;
  const sidecar = await new Sidecar(service, agentUrl).start();
  const hop = await hopsTo(sidecar);
  const end = Date.now() + SECONDS * 1000;
  let turn = 0;
  const repeat = async (step, pauseMs = 0) => {
    while (Date.now() < end) await step().then(() => pauseMs && sleep(pauseMs));
  };
  const report = async () => {
    const [serviceMb, sidecarMb] = [service, sidecar].map(({ process }) => memoryMb(process.pid, "VmRSS"));
    console.log(`${decisions} decisions, ${edits} edits; the service has ${serviceMb} MB, the sidecar ${sidecarMb}`);
  };
  await Promise.all([
    ...times(12, () => repeat(() => MIX[turn % MIX.length](turn++))),
    repeat(hop, 10),
    repeat(() => (edits % 3 === 2 ? editConfiguration() : editPolicy()), 5000),
    repeat(() => sleep(SECONDS * 100).then(report)),
  ]).finally(() => sidecar.stop());
  await eventually(() => assert.equal(shipped, decisions));
  assert.deepEqual(
    [...service.logged.slice(linesAtStart), ...sidecar.logged].filter(({ level }) => level !== "info"),
    [],
  );
}).finally(() => plain.disconnect());
const verified = await cli(["audit", "verify", "--json", "--config", service.configFile], { timeout: 1_800_000 });
assert.deepEqual([verified.json.valid, verified.json.decisions], [true, decisions]);
console.log(
  `No errors. The slowest edit took ${slowestEditMs} ms. The sink and the log, which verifies, have all ${decisions} decisions.`,
);
