// Ten minutes of mixed load, with a policy edit every five seconds and a revocation several times a second.
import assert from "node:assert/strict";
import { eventually, scratch, sleep, writeFiles } from "../kit/machine.js";
import { ask, extend, memoryMb, newService, parentOf, times, withService } from "./harness.js";

const SECONDS = Number(process.env.SOAK_SECONDS ?? 600);
const edit = (n) => ({
  "site/rule.rego": `package hopgate.site\n\ndeny contains {"code": "blocked", "message": "Edit ${n}"} if input.task.id == "blocked"\n`,
});
const policyDir = scratch(edit(0));
const service = newService({ policy_dir: policyDir });
const BUDGET = [{ key: "max_calls", max_subtree: 1e9 }];
const [parents, budgeted] = [times(200, (n) => parentOf(n)), times(200, (n) => extend(parentOf(n, BUDGET), n, BUDGET))];
const known = parents.map((parent, n) => extend(parent, n));
let [decisions, edits, slowestEditMs] = [0, 0, 0];

async function expectOutcome(request, expected) {
  assert.equal(await service.outcome(request), expected);
  decisions++;
}

const MIX = [
  (n) => expectOutcome(ask("act", known[n % 200], n), "allow"),
  (n) => expectOutcome(ask("act", budgeted[n % 200], n), "allow"),
  (n) => expectOutcome(ask("act", known[n % 200], n, { id: "blocked" }), "site/blocked"),
  (n) => expectOutcome(ask("send", extend(parentOf(n), n), n), "allow"),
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

await withService(service, async () => {
  const end = Date.now() + SECONDS * 1000;
  let turn = 0;
  const repeat = async (step) => {
    while (Date.now() < end) await step();
  };
  const revision = async () => (await service.call("GET", "/v1/policy")).body.revision;
  await Promise.all([
    ...times(16, () => repeat(() => MIX[turn % MIX.length](turn++))),
    repeat(async () => {
      const [before, startedAt] = [await revision(), Date.now()];
      writeFiles(policyDir, edit(++edits));
      await eventually(async () => assert.notEqual(await revision(), before));
      slowestEditMs = Math.max(slowestEditMs, Date.now() - startedAt);
      await sleep(5000);
    }),
    repeat(() =>
      sleep(SECONDS * 100).then(() =>
        console.log(`${decisions} decisions, ${edits} edits, ${memoryMb(service.process.pid, "VmRSS")} MB`),
      ),
    ),
  ]);
});
assert.deepEqual(
  service.logged.filter(({ level }) => level !== "info"),
  [],
);
const { valid, decisions: logged } = (await service.cli("audit", "verify", "--json")).json;
assert.deepEqual([valid, logged], [true, decisions]);
console.log(`No errors. The slowest edit took ${slowestEditMs} ms, and the log verifies with all ${logged} decisions.`);
