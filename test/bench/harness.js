import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { run, scratch } from "../kit/machine.js";
import { Service, TOKENS } from "../kit/service.js";
import { Chain, newAgent, newIssuer } from "../kit/tokens.js";

export const here = (name) => fileURLToPath(new URL(name, import.meta.url));
export const SERVER_CORE = ["taskset", "-c", "0"];
export const ROUNDS = Number(process.env.ROUNDS ?? 3);
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
export const memoryMb = (pid, field) =>
  Math.round(Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024);

export const issuer = newIssuer();
export const data = scratch(Object.fromEntries(times(100, (n) => [`reports/acme/${n}.csv`, ""])));
const agents = times(300, () => newAgent());

/** The usual chain: three Ed25519 hops that narrow a directory and a row count. `extra` is added to each hop's constraints. */
const hop = (n, max, extra, options) => ({
  to: agents[n % agents.length],
  constraints: [{ key: "max_rows", max }, ...extra],
  header: { alg: "EdDSA" },
  ...options,
});
export const parentOf = (n, extra = []) =>
  new Chain(issuer)
    .grant(
      ["crm.*", "mail.send", `fs:read:${data}`, "net:egress:internal", "task:delegate"],
      hop(n, 100_000, extra, { claims: { ctx: { tenant: "acme" } } }),
    )
    .grant(["crm.read", `fs:read:${data}/reports`, "net:egress:internal", "task:delegate"], hop(n + 1, 90_000, extra));
export const extend = (parent, n, extra = [], options = {}) =>
  parent.grant(["crm.read", `fs:read:${data}/reports/acme`], hop(n + 2, 2000 + (n % 80_000) / 8, extra, options));
export const ask = (phase, chain, n, rest) =>
  chain.request(
    phase,
    [{ scope: "fs:read", resource: `${data}/reports/acme/${n % 100}.csv`, args: { rows: n % 1999 } }],
    { context: { tenant: "acme" }, ...rest },
  );

const WIDE_SCOPES = times(29, (n) => (n % 3 === 0 ? `app${n}.*` : `fs:${n % 2 ? "read" : "write"}:${data}/team-${n}`));
const mixedAgents = times(60, (n) => newAgent(n % 2 ? "ES256" : "Ed25519"));

/** Six hops of 30 scopes or more, signed with Ed25519 and ES256 in turn. */
export const wideChain = (n) =>
  times(6, (depth) => depth).reduce((chain, depth) => {
    const scopes = [...WIDE_SCOPES, `fs:read:${data}/reports`, ...(depth < 5 ? ["task:delegate"] : [])];
    const header = chain.holder?.key.alg === "ES256" ? {} : { alg: "EdDSA" };
    return chain.grant(scopes, hop(n, 9000 - depth, [], { to: mixedAgents[(n + depth) % 60], header }));
  }, new Chain(issuer));
export const askWide = (chain, n) =>
  chain.request(
    "act",
    times(5, (action) => ask("act", chain, n + action).task.actions[0]),
  );

export const newService = (config) =>
  new Service({ filesystem_roots: [data], zones: { internal: ["*.corp.example"] }, ...config }, issuer);

/** Runs `work` against a service on the server's core. */
export async function withService(service, work) {
  await service.start({ launcher: SERVER_CORE });
  return work(service).finally(() => service.stop());
}

export function requestFile(bodies) {
  const file = join(scratch(), "requests");
  writeFileSync(file, bodies.map((body) => JSON.stringify(body)).join("\n"));
  return { file, count: bodies.length };
}

/** 32 connections for `seconds`, or until each request has been sent `once`. Every answer must be an allow. */
export async function load(url, { file }, seconds, mode = "cycle", allow = '"allow":true') {
  const { stdout } = await run("taskset", [
    "-c",
    "1",
    "wrk",
    "-t1",
    "-c32",
    `-d${seconds}s`,
    "-s",
    here("replay.lua"),
    url,
    "--",
    file,
    TOKENS.runtime,
    mode,
    allow,
  ]);
  const { answered, allowed, seconds: took, p99Ms } = JSON.parse(stdout.trim().split("\n").at(-1));
  assert.ok(answered > 0 && allowed === answered, `${url} allowed ${allowed} of ${answered}`);
  return { answered, rate: answered / took, p99Ms };
}

/** The median milliseconds of `count` calls, after as many to warm up. */
export async function timeEach(count, call) {
  const took = [];
  for (let n = 0; n < 2 * count; n++) {
    const startedAt = performance.now();
    await call(n);
    took.push(performance.now() - startedAt);
  }
  return median(took.slice(count));
}

/** The sides take turns, so that a slow moment of the machine's falls on all of them. Each gives its time in ms. */
export async function compare(what, sides, turns, time = (side) => side()) {
  const took = Object.fromEntries(Object.keys(sides).map((name) => [name, []]));
  for (let turn = 0; turn < turns; turn++) for (const name in sides) took[name].push(await time(sides[name]));
  const { unguarded, ...others } = took;
  const added = Object.entries(others).map(
    ([name, all]) => `${name} +${median(all.map((ms, turn) => ms - unguarded[turn])).toFixed(2)}`,
  );
  console.log(`${what}: ${median(unguarded).toFixed(2)} ms unguarded; ${added.join(", ")}`);
}

/** The two sides take turns, after `warmUps` that do not count. Each runs one load. `unit` follows the ratio. */
export async function compareRates(what, base, variant, { unit = "of it", warmUps = 1 } = {}) {
  const pairs = [];
  for (let round = -warmUps; round < ROUNDS; round++) pairs.push([(await base()).rate, (await variant()).rate]);
  const measured = pairs.slice(warmUps);
  const [theirs, ours] = [0, 1].map((side) => median(measured.map((rates) => rates[side])).toFixed(0));
  console.log(`${what}: ${ours}/s against ${theirs}/s, ${median(measured.map(([a, b]) => b / a)).toFixed(2)} ${unit}`);
}
