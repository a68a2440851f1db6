import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { afterThisTest } from "../kit/lifecycle.js";
import { cli, scratch } from "../kit/machine.js";
import { Service, TOKENS } from "../kit/service.js";
import { newAgent, newKey } from "../kit/tokens.js";

const PAYMENTS = "spiffe://acme.example/payments";
const snapshot = (directory) =>
  readdirSync(directory, { recursive: true })
    .filter((path) => statSync(join(directory, path)).isFile())
    .map((path) => [path, readFileSync(join(directory, path), "latin1")]);

test("an agent that was added is known by its key, at every hop and offline, until that key is replaced", async () => {
  const service = new Service();
  afterThisTest(() => service.stop("SIGKILL"));
  const { json: added } = await service.cli("agent", "add", PAYMENTS, "--json");
  expect(JSON.parse(readFileSync(service.configFile, "utf8")).agents).toEqual([
    { id: PAYMENTS, jwks_file: "keys/payments.pub.json" },
  ]);
  await service.start();

  const [planner, token] = [newAgent(), readFileSync(added.token_file, "utf8").trim()];
  const scopes = ["crm.read", "task:delegate"];
  const under = (key) => service.chain.grant(scopes, { to: planner }).grant(scopes, { to: { id: PAYMENTS, key } });
  const [genuine, posing] = [
    under({ jkt: JSON.parse(readFileSync(added.public_file, "utf8")).kid }),
    under(planner.key),
  ];
  expect(await service.outcome(genuine.act(), token)).toBe("allow");
  for (const [request, asker] of [
    [posing.act(), token],
    [posing.act("crm.read", { proof: posing.proof(planner.key) }), TOKENS.gateway],
    [posing.grant(scopes).act(), TOKENS.runtime],
  ])
    expect(await service.outcome(request, asker)).toBe("holder/holder_binding_failed");

  const verify = async ({ tokens }) => (await service.cli("verify", join(scratch({ tokens }), "tokens"))).status;
  expect([await verify(genuine), await verify(posing)]).toEqual([0, 1]);
  writeFileSync(added.public_file, JSON.stringify(newKey().jwks));
  expect(await service.outcome(genuine.act(), token)).toBe("holder/holder_binding_failed");
});

test("it keeps the configuration's comments and line endings, and a refusal changes nothing", async () => {
  const cwd = scratch();
  await cli(["init"], { cwd });
  const path = join(cwd, "hopgate.yaml");
  const before = readFileSync(path, "utf8");
  writeFileSync(path, `\uFEFF${before.replaceAll("\n", "\r\n")}`);
  expect((await cli(["agent", "add", PAYMENTS], { cwd })).status).toBe(0);
  const after = readFileSync(path, "utf8").split("\r\n");
  expect(after.filter((line) => !before.split("\n").includes(line))).toEqual([
    `  - {id: payments, token_file: tokens/payments, roles: [decide], acts_for: [${PAYMENTS}]}`,
    "agents:",
    `  - {id: ${PAYMENTS}, jwks_file: keys/payments.pub.json}`,
  ]);
  expect(before.split("\n").filter((line) => !after.includes(line))).toEqual(["agents: []"]);

  const files = snapshot(cwd);
  for (const [args, cause] of [
    [[PAYMENTS, "--name", "again"], /already lists/],
    [["spiffe://other.example/payments"], /already a client/],
    [["spiffe://acme.example/issuer"], /issuer.json already exists/],
    [["spiffe://acme.example/*"], /not one agent's name/],
    [["spiffe://acme.example/"], /give --name/],
    [["a", "--name", "../a"], /give --name/],
    [["a", "--name", "b.pub"], /give --name/],
  ])
    expect(await cli(["agent", "add", ...args], { cwd })).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(cause),
    });
  expect(snapshot(cwd)).toEqual(files);
});
