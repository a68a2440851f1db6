// A directory whose links reach more paths than a record could hold.
import { createHash } from "node:crypto";
import { mkdirSync, opendirSync, readFileSync, symlinkSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { builtInFiles } from "../../../dist/service/rules/source.js";
import { startService } from "../../kit/lifecycle.js";
import { scratch } from "../../kit/machine.js";
import { outcomeOf } from "../../kit/service.js";

const data = scratch({ "files/kept": "" });
const targetOf = (n) => `${data}/files/${n}-${"x".repeat(100)}`;
mkdirSync(`${data}/links`);
for (let n = 0; n < 1000; n++) symlinkSync(targetOf(n), `${data}/links/${n}`);

const targets = [];
for await (const { name } of opendirSync(`${data}/links`)) targets.push(targetOf(name));

const reading = (chain, args) => chain.act("fs:read", { resource: `${data}/links`, args });

test.each([0, 249, 250, 999])("the link at position %d is judged like any other", async (position) => {
  const service = await startService({ filesystem_roots: [data] });
  const scope = `fs:read:${targets[position]}`;
  const all = [`fs:read:${data}`];

  const bounded = service.chain.grant(all, { constraints: [{ key: "max_rows", max: 5, scope }] });
  expect(await service.outcome(reading(bounded, { rows: 5 }))).toBe("allow");
  expect(await service.outcome(reading(bounded, { rows: 6 }))).toBe("scope/ceiling_exceeded");

  const counted = service.chain.grant(all, { constraints: [{ key: `max_calls[${scope}]`, max_subtree: 1 }] });
  expect(await service.outcome(reading(counted))).toBe("allow");
  expect(await service.outcome(reading(counted))).toBe("scope/ceiling_exceeded");
});

test("one link that leads out of the grant, by way of another, is named", async () => {
  const own = scratch({ "files/kept": "", "secrets/key": "", "relay/kept": "" });
  mkdirSync(`${own}/links`);
  for (let n = 0; n < 1000; n++) symlinkSync(`../files/${n}-${"x".repeat(100)}`, `${own}/links/${n}`);
  symlinkSync("../secrets/key", `${own}/relay/next`);
  symlinkSync("../relay/next", `${own}/links/leak`);
  const service = await startService({ filesystem_roots: [own] });
  const chain = service.chain.grant([`fs:read:${own}/links`, `fs:read:${own}/files`]);
  const decision = await service.decide(chain.act("fs:read", { resource: `${own}/links` }));
  expect(outcomeOf(decision)).toBe("scope/scope_not_granted");
  expect(decision.reasons[0].message).toContain(`resolves to ${own}/relay/next, outside the grant`);
});

test("the record has the size and digest of all the paths, and is not replayed", async () => {
  const service = await startService({ filesystem_roots: [data] });
  const { decision_id: id, allow } = await service.decide(reading(service.chain.grant([`fs:read:${data}`])));
  expect(allow).toBe(true);
  const lines = readFileSync(service.logFiles()[0], "utf8").split("\n");
  const { facts } = JSON.parse(lines.find((line) => line.includes(id)));
  const json = JSON.stringify(targets);
  expect(facts.resolutions[0]).toMatchObject({
    reaches: [],
    abridged: { bytes: json.length, sha256: createHash("sha256").update(json).digest("base64url") },
  });
  const { status, json: replayed } = await service.cli("audit", "replay", "--json");
  expect([status, replayed.not_replayable]).toEqual([1, [id]]);
});

test("an edited gate is given every path", async () => {
  const stricter = (await builtInFiles())
    .get("scope/scope.rego")
    .replace("\tcoverage.passed\n", "\tcoverage.passed\n\tcount(input.actions[0].reaches) < 1000\n");
  const service = await startService({
    filesystem_roots: [data],
    policy_dir: scratch({ "scope/scope.rego": stricter }),
  });
  const chain = service.chain.grant([`fs:read:${data}`]);
  expect(await service.outcome(chain.act("fs:read", { resource: `${data}/files` }))).toBe("allow");
  expect(await service.outcome(reading(chain))).toBe("scope/policy_error");
});
