// The same requests to hopgate, to hopgate with ten site rules, and to a tuned OPA server that does less.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { eventually, freePort, scratch } from "../kit/machine.js";
import {
  ask,
  askWide,
  extend,
  here,
  issuer,
  load,
  median,
  newService,
  parentOf,
  requestFile,
  ROUNDS,
  SERVER_CORE,
  times,
  wideChain,
  withService,
} from "./harness.js";

const CONDITIONS = [
  'input.pinned.tenant == "globex"; input.local_time.UTC.hour < 8',
  'input.task.actions[_].scope == "crm.export"',
  'input.principal == "acct:treasury"; count(input.chain) > 2',
  'some token in input.chain; not startswith(token.client_id, "spiffe://acme.example/")',
  'endswith(input.resolved[_][_], ".key")',
  "input.task.actions[_].args.rows > 50000",
  '"net:egress:*" in input.effective.scopes',
  'input.phase == "receive"; input.chain[_].signed_by == "issuer"; input.client == "legacy"',
  "input.effective.expires_at - input.now > 86400",
  'input.issuer != "https://issuer.acme.example"',
];
const tenRules = scratch(
  Object.fromEntries(
    CONDITIONS.map((condition, n) => [
      `site/r${n}.rego`,
      `package hopgate.site\n\ndeny contains {"code": "r${n}", "message": "No"} if { ${condition} }\n`,
    ]),
  ),
);

async function withOpa(work) {
  const address = `127.0.0.1:${await freePort()}`;
  const cwd = scratch({ "data.json": { root_key: JSON.stringify(issuer.key.jwk), revocations: {} } });
  const jwtCache = "caching.inter_query_builtin_value_cache.named.io_jwt.max_num_entries=10000";
  const [command, ...args] = [
    ...SERVER_CORE,
    "opa",
    "run",
    "-s",
    "--skip-version-check",
    "-a",
    address,
    "-l",
    "error",
    "--set",
    jwtCache,
    here("baseline.rego"),
    "data.json",
  ];
  const opa = spawn(command, args, { cwd, stdio: "ignore", env: { ...process.env, GOGC: "800" } });
  await eventually(() => fetch(`http://${address}/health`));
  return work(`http://${address}/v1/data/baseline/decision`).finally(() => opa.kill() && once(opa, "exit"));
}

const withHopgate = (config) => (work) => withService(newService(config), ({ url }) => work(`${url}/v1/decide`));
const sides = { opa: withOpa, hopgate: withHopgate(), "with ten site rules": withHopgate({ policy_dir: tenRules }) };

const parents = times(1000, (n) => parentOf(n));
const chains = parents.map((parent, n) => extend(parent, n));
const wideChains = times(500, wideChain);
const workloads = {
  "tool-call": { mode: "cycle", count: 10_000, request: (n) => ask("act", chains[n % 1000], n) },
  "new-hop": { mode: "once", count: 45_000, request: (n) => ask("send", extend(parents[n % 1000], n), n) },
  "new-chain": { mode: "once", count: 24_000, request: (n) => ask("send", extend(parentOf(n), n), n) },
  "wide-call": { mode: "cycle", count: 2500, request: (n) => askWide(wideChains[n % 500], n) },
};

for (const [name, { mode, count, request }] of Object.entries(workloads)) {
  const phases = [times(count, request), times(count, request)];
  const files = {
    hopgate: phases.map(requestFile),
    opa: phases.map((bodies) => requestFile(bodies.map((input) => ({ input })))),
  };
  const runs = Object.fromEntries(Object.keys(sides).map((side) => [side, []]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [side, start] of Object.entries(sides)) {
      const [warmUp, measured] = files[side] ?? files.hopgate;
      const result = await start((url) => load(url, warmUp, 4, mode).then(() => load(url, measured, 5, mode)));
      assert.ok(mode === "cycle" || result.answered < count - 64, `${name} ran out of requests; raise its count`);
      runs[side].push(result);
    }
  }
  for (const [side, results] of Object.entries(runs)) {
    const ratio = median(results.map(({ rate }, round) => rate / runs.opa[round].rate));
    console.log(
      `${name}, ${side}: ${median(results.map(({ rate }) => rate)).toFixed(0)}/s, p99 ${median(results.map(({ p99Ms }) => p99Ms)).toFixed(1)} ms, ${ratio.toFixed(2)} times OPA`,
    );
  }
}
