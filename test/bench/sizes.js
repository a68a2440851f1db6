// One request at a time, on a chain that the server has not seen, as each dimension grows.
import assert from "node:assert/strict";
import { closeSync, mkdirSync, openSync, symlinkSync } from "node:fs";
import { Pool } from "undici";
import { TOKENS } from "../kit/service.js";
import { Chain, newAgent } from "../kit/tokens.js";
import { data, issuer, median, newService, times, withService } from "./harness.js";

const to = newAgent();
const chainOf = (hops, grant) =>
  times(hops, (n) => n).reduce(
    (chain, n) =>
      ((g) =>
        chain.grant([...(n < hops - 1 ? ["task:delegate"] : []), ...g.scopes], { to, constraints: g.constraints }))(
        grant(n),
      ),
    new Chain(issuer),
  );
const reading = (resource) => chainOf(1, () => ({ scopes: [`fs:read:${data}`] })).act("fs:read", { resource });
const narrowing = (count) => (hop) => ({ scopes: times(count, (n) => `fs:read:/data/d${n}${"/x".repeat(hop)}`) });
const bounds = (count, members) =>
  times(count, (n) => ({ key: `k${n}`, ...(members ? { one_of: times(members, (m) => m) } : { max: 9 }) }));
const args = Object.fromEntries(times(64, (n) => [`k${n}`, 1]));
const reads = (count) => times(count, (n) => ({ scope: "fs:read", resource: `${data}/reports/acme/${n % 100}.csv` }));

for (const size of [10_000, 100_000]) {
  for (const kind of ["files", "links"]) mkdirSync(`${data}/${kind}-${size}`);
  for (let n = 0; n < size; n++) {
    closeSync(openSync(`${data}/files-${size}/${n}.csv`, "w"));
    symlinkSync(`../files-${size}/${n}.csv`, `${data}/links-${size}/${n}`);
  }
}

const cases = [
  ...[1, 3, 16].map((hops) => [`${hops} hops`, () => chainOf(hops, () => ({ scopes: ["crm.read"] })).act()]),
  ...[3, 26, 255].map((count) => [
    `3 hops of ${count} scopes, each narrowed`,
    () => chainOf(3, narrowing(count)).request("send", []),
  ]),
  ...[1, 26, 256].map((count) => [
    `${count} file actions`,
    () => chainOf(1, () => ({ scopes: [`fs:read:${data}`] })).request("act", reads(count)),
  ]),
  ...[6, 64].map((count) => [
    `3 hops of ${count} constraints`,
    () => chainOf(3, () => ({ scopes: ["crm.read"], constraints: bounds(count) })).act("crm.read", { args }),
  ]),
  ...[10_000, 100_000].flatMap((size) => [
    [`a directory of ${size} files`, () => reading(`${data}/files-${size}`)],
    [`a pattern that matches ${size} files`, () => reading(`${data}/files-${size}/*.csv`)],
    [`a directory of ${size} symlinks out of it`, () => reading(`${data}/links-${size}`)],
  ]),
  [
    "largest: 16 hops, 256 scopes, 64 constraints, 256 actions",
    () =>
      chainOf(16, (hop) => ({ scopes: ["crm.read", ...narrowing(254)(hop).scopes], constraints: bounds(64) })).request(
        "act",
        times(256, () => ({ scope: "crm.read", args })),
      ),
  ],
  [
    "largest: 2 hops of 64 lists of 1,000, 256 actions",
    () =>
      chainOf(2, () => ({ scopes: ["crm.read"], constraints: bounds(64, 1000) })).request(
        "act",
        times(256, () => ({ scope: "crm.read", args })),
      ),
  ],
  [
    "largest: 16 hops of 64 budgets, 256 actions",
    () =>
      chainOf(16, () => ({
        scopes: ["crm.read"],
        constraints: times(64, (n) => ({ key: `max_calls[s${n}.*]`, max_subtree: 999 })),
      })).request(
        "act",
        times(256, () => ({ scope: "crm.read" })),
      ),
  ],
  [
    "largest, denied: each of 16 hops adds 254 scopes and 64 constraints",
    () =>
      chainOf(16, (hop) => ({
        scopes: ["fs:read:/", ...times(254, (n) => `fs:read:/${hop}/${"d".repeat(n % 100)}${n}`)],
        constraints: times(64, (n) => ({ key: `k${n}`, prefix: `${hop}-` })),
      })).request(
        "act",
        times(256, () => ({ scope: "crm.read", args })),
      ),
  ],
  [
    "largest, denied: 16 hops of other budgets",
    () =>
      chainOf(16, (hop) => ({
        scopes: ["crm.read"],
        constraints: times(64, (n) => ({ key: `max_calls[s${hop}x${n}.*]`, max_subtree: 999 })),
      })).request(
        "act",
        times(256, () => ({ scope: "crm.read" })),
      ),
  ],
  [
    "largest, denied: 16 hops of other lists",
    () =>
      chainOf(16, (hop) => ({
        scopes: ["crm.read"],
        constraints: times(10, (n) => ({ key: `k${hop}x${n}`, not_one_of: times(1000, (m) => m) })),
      })).request(
        "act",
        times(256, () => ({ scope: "crm.read", args })),
      ),
  ],
];

await withService(newService(), async (service) => {
  const pool = new Pool(service.url);
  const time = async (body) => {
    const startedAt = performance.now();
    const text = await (
      await pool.request({
        method: "POST",
        path: "/v1/decide",
        headers: { authorization: `Bearer ${TOKENS.runtime}` },
        body,
      })
    ).body.text();
    return { ms: performance.now() - startedAt, text };
  };
  const small = JSON.stringify(reading(`${data}/reports/acme/1.csv`));
  for (let n = 0; n < 3000; n++) await time(n % 3 ? small : JSON.stringify(cases[n % 2][1]()));

  for (const [name, build] of cases) {
    const [took, stalls] = [[], []];
    for (const deadline = Date.now() + 1000; took.length < 3 || Date.now() < deadline;) {
      let done = false;
      const asked = time(JSON.stringify(build())).finally(() => (done = true));
      while (!done && /directory|pattern/.test(name)) stalls.push((await time(small)).ms);
      const { ms, text } = await asked;
      assert.ok(
        text.includes(`"allow":${!name.includes("denied")}`) &&
          text.includes("decision_id") &&
          !text.includes("policy_error"),
        `${name}: ${/policy_error.*/.exec(text) ?? text}`.slice(0, 500),
      );
      took.push(ms);
    }
    console.log(
      `${name}: ${median(took).toFixed(2)} ms${stalls.length > 0 ? `; another request waited at most ${stalls.reduce((a, b) => Math.max(a, b)).toFixed(0)} ms` : ""}`,
    );
  }
  await pool.close();
});
