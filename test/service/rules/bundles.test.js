import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import { sha256 } from "../../../dist/core/base/encoding.js";
import { loadConfig } from "../../../dist/service/config/load.js";
import { afterThisTest, startService } from "../../kit/lifecycle.js";
import { cli, eventually, listening, scratch } from "../../kit/machine.js";
import { act, rule } from "../../kit/rules.js";
import { Service } from "../../kit/service.js";
import { jcs, newKey } from "../../kit/tokens.js";

const [ours, theirs] = [newKey("ES256"), newKey()];
const keys = scratch({ ours: ours.privateJwk, theirs: theirs.privateJwk, trusted: ours.jwks });
const trusted = join(keys, "trusted");

async function build(scope, key) {
  const out = join(scratch(), "bundle.json");
  const files = { "site/a.rego": rule("input.task.actions[_].scope == data.frozen"), "data.json": { frozen: scope } };
  const { status } = await cli([
    "policy",
    "build",
    scratch(files),
    "--out",
    out,
    ...(key ? ["--key", join(keys, key)] : []),
  ]);
  expect(status).toBe(0);
  return readFileSync(out, "utf8");
}

const bundles = {};
beforeAll(async () => {
  bundles.first = await build("crm.export", "ours");
  bundles.second = await build("crm.merge", "ours");
  bundles.unsigned = await build("crm.merge");
  bundles.foreign = await build("crm.merge", "theirs");
  bundles.damaged = bundles.first.replace("crm.export", "crm.merge");
  const { contents } = JSON.parse(bundles.second);
  bundles.forged = JSON.stringify({
    ...JSON.parse(bundles.first),
    contents,
    digest: sha256(jcs({ version: 2, contents })),
  });
  bundles.page = "<html>";
});

const exportIsFrozen = async (service) => !(await service.decide(act(service, "crm.export"))).allow;
const rejectionOf = async (service) => (await service.call("GET", "/v1/policy")).body.error?.message;

test.each([
  ["unsigned", /is not signed;/],
  ["foreign", /not signed with a key in policy_keys_file/],
  ["damaged", /damaged/],
  ["forged", /changed after it was signed/],
  ["page", /not JSON/],
])("a bundle that is %s does not start a service", async (name, cause) => {
  const service = new Service({
    policy_bundle: join(scratch({ bundle: bundles[name] }), "bundle"),
    policy_keys_file: trusted,
  });
  expect(await service.cli("serve")).toMatchObject({ status: 2, stderr: expect.stringMatching(cause) });
});

test("a bundle that came before its key is taken when the key is", async () => {
  const directory = scratch({ bundle: bundles.first, trusted: ours.jwks });
  const service = await startService({
    policy_bundle: join(directory, "bundle"),
    policy_keys_file: join(directory, "trusted"),
  });
  writeFileSync(join(directory, "bundle"), bundles.foreign);
  await eventually(async () => expect(await rejectionOf(service)).toMatch(/not signed with/));
  expect(await exportIsFrozen(service)).toBe(true);
  writeFileSync(join(directory, "trusted"), JSON.stringify(theirs.jwks));
  await eventually(async () => expect(await exportIsFrozen(service)).toBe(false));
});

test("from a URL, a bundle is shipped, rolled back, and kept for a start while the URL is down", async () => {
  let served = "first";
  let unchanged = 0;
  const host = createServer(({ headers }, response) => {
    if (served === undefined) return response.writeHead(503).end();
    if (headers["if-none-match"] !== `"${served}"`)
      return response.setHeader("etag", `"${served}"`).end(bundles[served]);
    unchanged++;
    response.writeHead(304).end();
  });
  afterThisTest(() => host.close().closeAllConnections());
  const config = {
    policy_bundle: `http://127.0.0.1:${await listening(host)}/b?sig=hunter2`,
    policy_keys_file: trusted,
    policy_poll_s: 1,
  };
  const service = await startService(config);
  await eventually(() => expect(unchanged).toBeGreaterThan(0));
  served = "second";
  await eventually(async () => expect(await exportIsFrozen(service)).toBe(false));
  served = "first";
  await eventually(async () => expect(await exportIsFrozen(service)).toBe(true));
  served = "unsigned";
  await eventually(async () => expect(await rejectionOf(service)).toMatch(/not signed/));

  served = undefined;
  await service.stop();
  await service.start();
  expect([await exportIsFrozen(service), await service.metric("hopgate_policy_rejected")]).toEqual([true, 1]);
  expect(await new Service(config).cli("serve")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("HTTP 503"),
  });
  served = "first";
  await eventually(async () => expect(await rejectionOf(service)).toBeUndefined());
  expect(JSON.stringify(service.logged)).not.toContain("hunter2");
});

test.each([
  [{ policy_bundle: "https://policies.example/b" }, /needs policy_keys_file/],
  [{ policy_bundle: "http://policies.example/b", policy_keys_file: trusted }, /over https/],
  [{ policy_bundle: "https://a:b@policies.example/b", policy_keys_file: trusted }, /user name or password/],
  [{ policy_dir: ".", policy_keys_file: trusted }, /needs policy_bundle/],
  [{ policy_bundle: "b", policy_keys_file: join(keys, "ours") }, /no key that can verify/],
])("the configuration %j is refused", (config, cause) => {
  expect(() => loadConfig(new Service(config).configFile)).toThrow(cause);
});
