import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { startService } from "../../kit/lifecycle.js";
import { eventually, ROOT, scratch, writeFiles } from "../../kit/machine.js";
import { act, check, rule } from "../../kit/rules.js";
import { TOKENS } from "../../kit/service.js";
import { newAgent } from "../../kit/tokens.js";

const ARGS = "some action in input.task.actions\n\targs := action.args";

/** A service that warns with the value of `expression`, and a function that gives that value for a request. */
async function watching(expression, config) {
  const warning = `package hopgate.site\n\nwarn contains {"code": "seen", "message": json.marshal(${expression})}\n`;
  const service = await startService({ policy_dir: scratch({ "site/watch.rego": warning }), ...config });
  return [service, async (request, token) => JSON.parse((await service.decide(request, token)).warnings[0].message)];
}

test("a built-in that fails denies, even under not, and so does a rule that would run for hours", async () => {
  const service = await startService({
    policy_dir: scratch({
      "site/amount.rego": rule(`${ARGS}\n\targs.amount\n\tnot to_number(args.amount) > 0`),
      "site/loop.rego": rule(`${ARGS}\n\targs.items[_] == args.items[_]\n\targs.items[_] == -1`),
      "site/search.rego": rule(`${ARGS}\n\tcount(regex.find_n("a*b|a", args.text, -1)) == 0`),
    }),
  });
  const messageFor = async (args) => (await service.decide(act(service, "crm.read", args))).reasons[0]?.message;
  expect(await messageFor({ amount: "5,000" })).toMatch(/to_number failed: "5,000" is not a number/);
  expect(await messageFor({ items: Array(20_000).fill(1) })).toMatch(/site gate/);
  expect(await messageFor({ text: "a".repeat(500_000) })).toMatch(/run for more than/);
  expect(await messageFor({ amount: "5", items: [1], text: "a" })).toBeUndefined();
});

test("an edited gate that is looser changes nothing", async () => {
  const path = "context/context.rego";
  const looser = readFileSync(join(ROOT, "policies", path), "utf8").replace(
    "_holds(name, value) if input.context[name] == value",
    '$&\n\n_holds(name, _) if startswith(input.context[name], "trial-")',
  );
  const service = await startService({ policy_dir: scratch({ [path]: looser }) });
  const chain = service.chain.grant(["crm.read"], { claims: { ctx: { tenant: "acme" } } });
  const reasonsIn = async (tenant) => (await service.decide(chain.act("crm.read", { context: { tenant } }))).reasons;
  expect(await reasonsIn("acme")).toEqual([]);
  for (const tenant of ["trial-globex", "globex"])
    expect(await reasonsIn(tenant)).toMatchObject([{ code: "context_drift" }]);
});

test("data and libraries are read, and an edit of the data alone is a new revision", async () => {
  const directory = scratch({
    "site/a.rego": rule(`${ARGS}\n\tdata.acme.lists.has(data.teams.sales.blocked, args.to)`),
    "site/lib/lists.rego": "package acme.lists\n\nhas(list, item) if item in list\n",
    "teams/sales/data.yaml": "\uFEFFblocked:\r\n  - ada\r\n",
  });
  const service = await startService({ policy_dir: directory, workers: 2 });
  const mailTo = (to) => service.decide(act(service, "crm.read", { to }));
  const before = await mailTo("ada");
  expect([before.allow, (await mailTo("bob")).allow]).toEqual([false, true]);
  writeFiles(directory, { "teams/sales/data.yaml": "blocked: [bob]" });
  await eventually(async () =>
    expect(await mailTo("bob")).toMatchObject({ allow: false, policy: expect.not.stringMatching(before.policy) }),
  );
});

test("a warning, and the failure of a rule that warns, are recorded and counted and deny nothing", async () => {
  const warning = rule(`${ARGS}\n\tto_number(args.rows) > 10`, '{"code": "large", "message": sprintf("%v", [args])}');
  const service = await startService({ policy_dir: scratch({ "site/a.rego": warning.replace("deny", "warn") }) });
  const decide = (args) => service.decide(act(service, "crm.read", args));
  expect((await decide({ rows: 1 })).warnings).toBeUndefined();
  expect(await decide({ rows: "many" })).toMatchObject({ allow: true, warnings: [{ code: "policy_error" }] });
  const { allow, decision_id: id } = await decide({ rows: 11, password: "hunter2-hunter2" });
  const { warnings } = (await service.call("GET", `/v1/decisions/${id}`)).body;
  expect([allow, warnings]).toEqual([true, [{ code: "large", message: expect.not.stringContaining("hunter2") }]]);
  expect((await service.cli("audit", "show", id)).stdout).toContain("warning large");
  for (const code of ["large", "policy_error"])
    expect(await service.metric(`hopgate_warnings_total{code="${code}"}`)).toBe(1);
});

test("print shows for a Rego test and a case, and in the service's log at debug", async () => {
  const files = {
    "site/a.rego": rule('print("asked by", input.client, input.task.id)\n\tfalse'),
    "site/a_test.rego": 'package hopgate.site\n\ntest_it if count(deny) == 0 with input as {"client": "a test"}\n',
    "a.yaml":
      "cases: [{ name: a, client: a case, grants: [{ scopes: [a.b] }], task: { actions: [{ scope: a.b }] }, expect: [], warnings: [] }]",
  };
  expect((await check(files)).json.printed).toEqual(["asked by a test <undefined>", "asked by a case <undefined>"]);
  const service = await startService({ policy_dir: scratch(files), log_level: "debug" });
  await service.decide(act(service, "crm.read"));
  await eventually(() =>
    expect(service.logged.at(-1)).toMatchObject({ level: "debug", line: "asked by runtime <undefined>" }),
  );
});

test("a test of an edited gate runs with the gates", async () => {
  const test = (index) =>
    `package hopgate.depth\n\ntest_it if _in_sequence with input as {"hop": {"index": ${index}, "token": {"del_depth": 1}}}\n`;
  expect((await check({ "depth/mine_test.rego": test(1) })).json).toMatchObject({ ok: true, tests: { rego: 1 } });
  expect((await check({ "depth/mine_test.rego": test(2) })).json.error).toMatch(/test_it: FAIL/);
});

test("a name is proven by the issuer, by a listed key, or by the client that asks as that agent", async () => {
  const listed = newAgent();
  const [service, see] = await watching("[[hop.key, hop.proven] | some hop in input.chain]", {
    agents: [{ id: listed.id, jwks: listed.key.jwks }],
  });
  const scopes = ["crm.read", "task:delegate"];
  const chain = service.chain.grant(scopes).grant(scopes, { to: listed }).grant(scopes).grant(scopes);
  const proven = (...flags) => chain.hops.map(({ to }, hop) => [to.key.jkt, flags[hop]]);
  expect(await see(chain.act())).toEqual(proven(true, true, false, true));
  expect(await see(chain.request("send", []))).toEqual(proven(true, true, true, false));
  expect(await see(chain.act(), TOKENS.gateway)).toEqual(proven(true, true, false, false));
});

test("principal_claims is the root's alone, and a small object", async () => {
  const [service, see] = await watching("input.principal_claims");
  const claiming = (chain, claims) =>
    chain.grant(["crm.read", "task:delegate"], { claims: { principal_claims: claims } });
  expect(await see(claiming(claiming(service.chain, { level: 1 }), "admin").act())).toEqual({ level: 1 });
  expect(await see(claiming(claiming(service.chain, undefined), { level: 9 }).act())).toEqual({});
  for (const claims of [null, [], "a", { note: "é".repeat(2100) }])
    expect(await service.outcome(claiming(service.chain, claims).act())).toBe("verification/malformed");
});

test("resources tell what each path is, and each host's port and address, in a replay too", async () => {
  const data = scratch({ "reports/q3.csv": "" });
  symlinkSync("reports", join(data, "latest"));
  const [service, see] = await watching("input.resources[0]", { filesystem_roots: [data] });
  const chain = service.chain.grant([`fs:read:${data}`, `fs:delete:${data}`, "net:egress:*"]);
  const found = (scope, resource, more) => see(chain.request("act", [{ scope, resource, ...more }]));
  const path = (name, kind) => ({ path: `${data}/${name}`, kind });
  expect(await found("fs:read", `${data}/reports/q3.csv`)).toEqual([path("reports/q3.csv", "file")]);
  expect(await found("fs:read", `${data}/latest`)).toEqual([path("reports", "directory")]);
  expect(await found("fs:delete", `${data}/latest`)).toEqual([
    path("latest", "directory"),
    path("reports", "directory"),
  ]);
  expect(await found("fs:read", `${data}/new`)).toEqual([path("new", "missing")]);
  expect(await found("fs:read", `${data}/new`, { resolved: [`${data}/new`] })).toEqual([path("new", "unknown")]);
  expect(await found("net:egress", "ws://A.example")).toEqual([{ host: "a.example", port: 80 }]);
  expect(await found("net:egress", "[FD00:0::1]")).toEqual([{ host: "[fd00::1]", port: 443, address: "fd00::1" }]);

  const draft = scratch({
    "site/a.rego": rule('input.resources[_][_].kind == "directory"'),
    "site/b.rego": rule('net.cidr_contains("fd00::/8", input.resources[_][_].address)'),
  });
  expect((await service.cli("audit", "replay", "--policy-dir", draft, "--json")).json.changed).toHaveLength(3);
});

test("the time is whole seconds, as it is in a test", async () => {
  const [service, see] = await watching("input.now % 86400");
  for (let call = 0; call < 3; call++) expect(Number.isInteger(await see(act(service, "crm.read")))).toBe(true);
});

test("what is remembered of a chain's input never includes who asks", async () => {
  const [service, see] = await watching("[input.principal, input.client, input.chain[1].proven]");
  const chain = service.chain.grant(["crm.read", "task:delegate"]).grant(["crm.read"]);
  for (let round = 0; round < 3; round++) {
    expect(await see(chain.act())).toEqual([expect.any(String), "runtime", true]);
    expect(await see(chain.act(), TOKENS.gateway)).toEqual([expect.any(String), "gateway", false]);
  }
});
