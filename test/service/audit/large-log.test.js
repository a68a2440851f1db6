// A log this large is verified in threads, wherever there is more than one core.
import { cpSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import { cli, scratch } from "../../kit/machine.js";
import { Service } from "../../kit/service.js";

const DECISIONS = 240;
const service = new Service({ decision_log: { max_file_mb: 2 } });

beforeAll(async () => {
  await service.start();
  const args = { text: "a line ".repeat(7000) };
  for (let n = 0; n < DECISIONS; n++) await service.decide(service.chain.grant(["crm.read"]).act("crm.read", { args }));
  await service.stop();
  expect(service.logFiles().reduce((sum, path) => sum + statSync(path).size, 0)).toBeGreaterThan(10 << 20);
});

/** Verifies a copy, after `damage` has had its third file. */
async function verify(damage) {
  const stateDir = scratch();
  cpSync(service.stateDir, stateDir, { recursive: true });
  damage?.(join(stateDir, relative(service.stateDir, service.logFiles()[2])));
  const { status, stdout } = await cli(["audit", "verify", "--state-dir", stateDir, "--json"]);
  return { status, ...JSON.parse(stdout) };
}
const replacing = (from, to) => (path) => writeFileSync(path, readFileSync(path, "utf8").replace(from, to));

test("every file is counted, with the issuer's key once", async () => {
  expect(await verify()).toMatchObject({
    status: 0,
    decisions: DECISIONS,
    files: service.logFiles().length,
    issuer_keys: [{ iss: service.issuer.id }],
  });
});

test.each([
  ["an altered record", replacing("a line", "a lime"), /0-000003-\w+\.jsonl:\d+: a record was altered/],
  ["a missing file", rmSync, /0-000003-\w+\.jsonl was removed/],
])("%s is found", async (_, damage, problem) => {
  expect(await verify(damage)).toMatchObject({ status: 1, problems: [expect.stringMatching(problem)] });
});

test("a file that cannot be checked is no result", async () => {
  expect(await verify(replacing('"v":2', '"v":9'))).toMatchObject({
    status: 2,
    error: expect.stringContaining("later version"),
  });
});
