// What shipping the log costs, a search of a million decisions in PostgreSQL, and a reconnection with a million revocations.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { eventually, listening, run, sleep } from "../kit/machine.js";
import { newDatabase, query, startPostgres } from "../kit/postgres.js";
import {
  ask,
  extend,
  load,
  median,
  memoryMb,
  newService,
  parentOf,
  requestFile,
  ROUNDS,
  SERVER_CORE,
  timeEach,
  times,
} from "./harness.js";

const chains = times(1000, (n) => extend(parentOf(n), n));
const requests = requestFile(times(10_000, (n) => ask("act", chains[n % 1000], n)));
// The database and the sink stand for other machines, so they keep off the server's core.
const keepToCores = (cores) => run("taskset", ["-apc", cores, String(process.pid)]);
await keepToCores("1");
const postgres = await startPostgres();
const sink = createServer((request, response) => request.resume().on("end", () => response.end()));
const store = await newDatabase(postgres.url);
const services = {
  nowhere: newService(),
  PostgreSQL: newService({ store }),
  "a sink": newService({ decision_log: { sink: { url: `http://127.0.0.1:${await listening(sink)}` } } }),
};
const shared = services.PostgreSQL;

async function loadAndShip(service, seconds) {
  const { answered, rate } = await load(`${service.url}/v1/decide`, requests, seconds);
  const behind = (await service.metric("hopgate_log_unshipped_bytes{")) ?? 0;
  await eventually(async () => assert.ok(!(await service.metric("hopgate_log_unshipped_bytes{"))), 120);
  return { answered, rate, behindMb: behind / 2 ** 20 };
}

async function timeSearches(first) {
  const [near, far] = [chains[0].holder.id, chains[100].holder.id];
  const searches = {
    "the newest page": "",
    "one task": "task=the-first",
    "one request": `root=${(await shared.call("GET", `/v1/decisions/${first}`)).body.root}`,
    "one agent": `agent=${near}`,
    "an agent's denials": `agent=${near}&decision=deny`,
    "an agent with a code that only another has": `agent=${far}&code=scope_not_granted`,
    "the oldest": `until=${(await shared.call("GET", `/v1/decisions/${first}`)).body.time + 1}`,
  };
  for (const [name, search] of Object.entries(searches)) {
    const ms = await timeEach(3, async () =>
      assert.equal((await shared.call("GET", `/v1/decisions?${search}`)).status, 200),
    );
    console.log(`a search for ${name}: ${ms.toFixed(0)} ms`);
  }
  console.log(`the overview: ${(await timeEach(3, () => shared.call("GET", "/v1/overview"))).toFixed(0)} ms`);
}

async function timeReconnection() {
  await query(
    store,
    `INSERT INTO hopgate_revocations SELECT 'r' || n, n, 'admin',
      json_build_object('id', 'r' || n, 'epoch', 0, 'client', 'admin', 'grantee', 'agent-' || n) FROM generate_series(1, 1000000) AS n;
    UPDATE hopgate_meta SET revocations_version = 1000000`,
  );
  await eventually(
    async () => assert.equal((await shared.call("GET", "/v1/revocations?limit=1")).body.total, 1e6),
    120,
  );
  const before = memoryMb(shared.process.pid, "VmRSS");
  await query(store, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'hopgate'");
  let failed = 0;
  for (let n = 0; n < 300; n++, await sleep(10)) failed += (await shared.post(ask("act", chains[0], n))).status !== 200;
  console.log(
    `a reconnection with a million revocations: ${failed} of 300 failed; ${before} MB before, ${memoryMb(shared.process.pid, "VmRSS")} after`,
  );
  console.log(
    `a search of them: ${(await timeEach(1, () => shared.call("GET", "/v1/revocations?q=agent-17x"))).toFixed(0)} ms`,
  );
}

try {
  for (const service of Object.values(services)) await service.start({ launcher: SERVER_CORE });
  const { decision_id: first } = await shared.decide(ask("act", chains[0], 0, { id: "the-first" }));
  const rounds = [];
  for (let round = 0; round <= ROUNDS; round++) {
    rounds[round] = {};
    for (const [name, service] of Object.entries(services)) rounds[round][name] = await loadAndShip(service, 4);
  }
  for (const name of ["PostgreSQL", "a sink"]) {
    const share = median(rounds.slice(1).map((round) => round[name].rate / round.nowhere.rate));
    const behind = Math.max(...rounds.map((round) => round[name].behindMb));
    console.log(
      `shipping to ${name}: ${share.toFixed(2)} of the throughput, and at most ${behind.toFixed(0)} MB behind at the end`,
    );
  }
  let decisions = rounds.reduce((sum, round) => sum + round.PostgreSQL.answered, 0);
  for (let turn = 0; decisions < 1_000_000 && turn < 200; turn++) {
    decisions += (await loadAndShip(shared, 3)).answered;
    await shared.decide(chains[0].act("crm.export", { context: { tenant: "acme" } }));
  }
  const [{ bytes }] = await query(store, "SELECT pg_total_relation_size('hopgate_log_blocks')::float8 AS bytes");
  console.log(`${decisions} decisions in PostgreSQL, ${(bytes / decisions).toFixed(0)} bytes each`);
  await timeSearches(first);
  await timeReconnection();
} finally {
  await Promise.all(Object.values(services).map((service) => service.stop()));
  await postgres.remove();
  await keepToCores("0,1");
}
