import { readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { startService } from "../../kit/lifecycle.js";
import { cli, eventually, ROOT, scratch, writeFiles } from "../../kit/machine.js";
import { act, check, FREEZE, rule } from "../../kit/rules.js";
import { Service } from "../../kit/service.js";

const builtIn = (path) => readFileSync(join(ROOT, "policies", path), "utf8");

test("a ConfigMap's symlink swap reaches every worker, and no request fails meanwhile", async () => {
  const directory = scratch({ "..v1/site/rule.rego": rule("false"), "..v2/site/rule.rego": FREEZE });
  symlinkSync("..v1", join(directory, "..data"));
  symlinkSync("..data/site", join(directory, "site"));
  const service = await startService({ policy_dir: directory, workers: 2 });
  const request = act(service, "crm.export");
  const before = await service.decide(request);
  expect([before.allow, before.gates.site]).toEqual([true, "pass"]);
  symlinkSync("..v2", join(directory, "..next"));
  renameSync(join(directory, "..next"), join(directory, "..data"));
  const statuses = new Set();
  await eventually(async () => {
    const answers = await Promise.all(Array.from({ length: 8 }, () => service.post(request)));
    for (const { status } of answers) statuses.add(status);
    expect(answers.map(({ body }) => body.reasons[0]?.code)).toEqual(Array(8).fill("frozen"));
  });
  expect([...statuses]).toEqual([200]);
  expect((await service.decide(request)).policy).not.toBe(before.policy);
});

test("a rejected edit leaves the last good policy, and shows in the log, the metrics and the API", async () => {
  const directory = scratch({ "site/rule.rego": FREEZE });
  const service = await startService({ policy_dir: directory });
  writeFiles(directory, { "site/rule.rego": FREEZE.replace("actions", "actoins") });
  await eventually(async () => expect(await service.metric("hopgate_policy_rejected")).toBe(1));
  expect((await service.call("GET", "/v1/policy")).body.error.message).toMatch(/site\/rule.rego:4.*actoins/s);
  expect(service.logged.at(-1)).toMatchObject({ level: "error", cause: expect.stringContaining("actoins") });
  expect(await service.outcome(act(service, "crm.export"))).toBe("site/frozen");

  // A directory that is gone or empty may be a mount that failed.
  rmSync(directory, { recursive: true });
  await eventually(async () =>
    expect((await service.call("GET", "/v1/policy")).body.error.message).toMatch(/cannot be read/),
  );
  expect(await service.outcome(act(service, "crm.export"))).toBe("site/frozen");
  writeFiles(directory, { ".git/HEAD": "" });
  await eventually(async () =>
    expect((await service.call("GET", "/v1/policy")).body.error.message).toMatch(/now empty/),
  );
  await service.stop();
  expect(await service.cli("serve")).toMatchObject({ status: 2, stderr: expect.stringContaining("now empty") });
  writeFiles(directory, { "site/rule.rego": FREEZE });
  await service.start();
  rmSync(join(directory, "site/rule.rego"));
  await eventually(async () =>
    expect((await service.decide(act(service, "crm.export"))).gates.site).toBe("not_checked"),
  );
  expect(await service.metric("hopgate_policy_rejected")).toBe(0);
});

test("a cached verdict does not outlive the policy that made it, and a replaced file is logged", async () => {
  const directory = scratch();
  const service = await startService({ policy_dir: directory });
  const request = service.chain
    .grant(["crm.read", "task:delegate"], { claims: { del_max_depth: 13 } })
    .grant(["crm.read"])
    .act();
  for (let sighting = 0; sighting < 3; sighting++) expect(await service.outcome(request)).toBe("allow");
  writeFiles(directory, {
    "depth/depth.rego": builtIn("depth/depth.rego").replace(
      "_within_bound if input.hop.index < authority.through_hop.max_depth",
      "_within_bound if {\n\tinput.hop.index < authority.through_hop.max_depth\n\tauthority.through_hop.max_depth != 13\n}",
    ),
  });
  await eventually(async () => expect(await service.outcome(request)).toBe("depth/depth_invalid"));
  expect(service.logged.find(({ replaced }) => replaced)).toMatchObject({
    level: "warn",
    replaced: ["depth/depth.rego"],
  });
});

test("whatever a site rule denies with, or however it fails, it denies, and the next request is served", async () => {
  const when = (name) => `input.task.actions[_].args.case == "${name}"`;
  const service = await startService({
    policy_dir: scratch({
      "site/text.rego": rule(when("text"), '"Just text"', "hopgate.site.text"),
      "site/flag.rego": `package hopgate.site.flag\n\ndeny if ${when("flag")}\n`,
      "site/built.rego": rule(
        `${when("built")}\n\tcode := concat("_", ["from", input.principal])`,
        '{"code": code, "message": "Built"}',
        "hopgate.site.built",
      ),
      "site/conflict.rego": `${rule("_one == 3", undefined, "hopgate.site.conflict")}\n_one := 1 if ${when("conflict")}\n\n_one := 2 if ${when("conflict")}\n`,
      "site/greedy.rego": rule(
        `${when("greedy")}\n\tcount(numbers.range(1, 100000000)) == 0`,
        undefined,
        "hopgate.site.greedy",
      ),
    }),
  });
  const outcomes = [];
  for (const name of ["text", "flag", "built", "conflict", "greedy", "none"])
    outcomes.push(await service.outcome(act(service, "crm.read", { case: name })));
  expect(outcomes).toEqual([
    "site/denied",
    "site/denied",
    "site/from_acct:finance@acme.example",
    "site/policy_error",
    "site/policy_error",
    "allow",
  ]);
  expect([
    await service.metric('hopgate_denials_total{gate="site",code="other"}'),
    await service.metric('hopgate_denials_total{gate="site",code="policy_error"}'),
  ]).toEqual([3, 2]);
});

test.each([
  ["a syntax error", { "site/a.rego": "package hopgate.site\n\ndeny contains {" }, /site\/a.rego:3/],
  ["a misspelt field", { "site/a.rego": rule("input.principle") }, /site\/a.rego:4.*input.principle/s],
  [
    "a misspelt field of a list's member",
    { "site/a.rego": rule("some token in input.chain\n\ttoken.holder") },
    /site\/a.rego:5/,
  ],
  ["a zone that is not configured", { "site/a.rego": rule('input.local_time["Asia/Tokyo"].hour > 1') }, /Asia\/Tokyo/],
  [
    "a misspelt field in a gate",
    { "depth/depth.rego": builtIn("depth/depth.rego").replace("del_depth ==", "depth ==") },
    /depth\/depth.rego:\d+/,
  ],
  [
    "a built-in that the evaluator lacks",
    { "site/a.rego": rule("time.now_ns() > 0") },
    /site\/a.rego:4: the built-in time.now_ns is not available.*input.now/,
  ],
  [
    "another package",
    { "site/a.rego": "package hopgate.holder\n\n_actor_proven_too := true\n" },
    /site\/a.rego:1: .* must be in package hopgate.site/,
  ],
  ["a misspelt deny", { "site/a.rego": FREEZE.replace("deny", "denny") }, /site\/a.rego:3: nothing reads denny/],
  [
    "data that is not there",
    { "site/a.rego": rule("input.principal in data.blocked") },
    /site\/a.rego:4: data.blocked does not exist/,
  ],
  ["a gate's rule", { "site/a.rego": rule("data.hopgate.depth.verdict") }, /site\/a.rego:4: .* can read only/],
  [
    "a misspelt import",
    { "site/a.rego": FREEZE.replace("\n\n", "\nimport data.lists\n") },
    /site\/a.rego:2: data.lists does not/,
  ],
  [
    "a misspelt member of an import",
    {
      "site/a.rego": rule("input.principal in lists.blokced").replace("\n\n", "\nimport data.lists\n"),
      "lists/data.json": { blocked: [] },
    },
    /site\/a.rego:4: data.lists.blokced does not/,
  ],
  ...[
    ["input.principal in data.lists.blocked", "acct:a"],
    ["some name in data.lists.blocked; name == input.principal", null],
    ["data.lists.blocked[input.principal]", 5],
  ].map(([condition, blocked]) => [
    `${condition} on ${blocked}`,
    { "site/a.rego": rule(condition), "lists/data.json": { blocked } },
    /site\/a.rego:4: data.lists.blocked is not a list or an object/,
  ]),
  ["a zone that is not a setting", { "site/a.rego": rule("data.settings.zones.internal") }, /:4: .*no such setting/],
  ["a bad regex", { "site/a.rego": rule("regex.match(`(?!a)`, input.client)") }, /:4: regex.match would always fail/],
  ["a bad glob", { "site/a.rego": rule('glob.match("{a", null, input.client)') }, /:4: glob.match would always fail/],
  ["a bad block", { "site/a.rego": rule('net.cidr_contains("10.0.0.0", input.client)') }, /:4: .*not a CIDR block/],
  ["a verb that sprintf lacks", { "site/a.rego": rule('sprintf("%x", [1])') }, /:4: .*%x is not supported/],
  ["a template string", { "site/a.rego": rule('$"{input.client}"') }, /:4: .*use sprintf/],
  ["an allow", { "site/a.rego": `${FREEZE}\nallow if input.client == "a"\n` }, /:7: nothing reads allow/],
  [
    "a deny in a library",
    { "site/a.rego": FREEZE, "site/b.rego": rule("true", "1", "acme") },
    /b.rego:3: nothing reads deny/,
  ],
  [
    "a library that nothing uses",
    { "site/a.rego": FREEZE, "site/b.rego": "package acme\n\nf(x) := x" },
    /b.rego:1: nothing uses/,
  ],
  [
    "a set that only a test reads",
    {
      "site/a.rego": `${FREEZE}\nviolation contains 1 if true\n`,
      "site/a_test.rego": "package hopgate.site\n\ntest_it if violation[1]",
    },
    /a.rego:7: nothing reads violation/,
  ],
  [
    "a rule with a test's name",
    { "site/block_pen_test.rego": FREEZE },
    /block_pen_test.rego:3: deny is in a test file/,
  ],
  ["a rule saved as text", { "site/r.rego.txt": FREEZE }, /r.rego.txt:1: it looks like Rego/],
  ["a rule with no extension", { "site/freeze": FREEZE }, /site\/freeze:1: it looks like Rego/],
  ["data in hopgate's place", { "data.json": { settings: {} } }, /data.settings is hopgate's own/],
  [
    "data that is given twice",
    { "a/data.json": { b: 1 }, "data.yaml": "a: { b: 2 }" },
    /another data file has data.a.b too/,
  ],
  ["data with a repeated key", { "a/data.yaml": "b: 1\nb: 2" }, /a\/data.yaml:2: Map keys must be unique/],
  [
    "data that YAML 1.1 reads otherwise",
    { "a/data.yaml": "blocked:\n  - NO" },
    /a\/data.yaml:2: .* read NO differently/,
  ],
  ["a deny that is a function", { "site/a.rego": `${FREEZE}\nwarn(x) if x\n` }, /:7: nothing reads warn/],
  ["too much data", { "a/data.json": JSON.stringify("x".repeat(9 << 20)) }, /larger than 8 MiB/],
  [
    "data in a rule's place",
    {
      "site/a.rego": rule("data.acme.on"),
      "site/b.rego": "package acme\n\non := true",
      "acme/data.json": { on: false },
    },
    /b.rego:3: data.acme.on is both a rule and data/,
  ],
  [
    "two tests of one name",
    { "a_test.rego": "package t\n\ntest_it if true\n\ntest_it if false" },
    /test_it is more than one test/,
  ],
  [
    "a test on which a built-in fails",
    { "a_test.rego": 'package t\n\ntest_it if not to_number("5,000") > 1' },
    /a_test.rego:3: test_it: ERROR: to_number failed: "5,000" is not a number/,
  ],
  [
    "a built-in that no gate is tested with",
    { "depth/depth.rego": builtIn("depth/depth.rego").replace("\t_in_sequence\n", '\tregex.match("a", "a")\n') },
    /depth.rego:\d+: the built-in regex.match is not available; a gate cannot call it/,
  ],
  ["a rule outside site/", { "a.rego": FREEZE }, /move it under site/],
  [
    "a failing Rego test",
    {
      "site/a.rego": FREEZE,
      "site/a_test.rego": "package hopgate.site_test\n\ntest_it if count(data.hopgate.site.deny) == 1\n",
    },
    /test_it: FAIL/,
  ],
  [
    "a failing case",
    {
      "site/a.rego": FREEZE,
      "a.yaml":
        "cases: [{ name: export, grants: [{ scopes: [crm.export] }], task: { actions: [{ scope: crm.export }] }, expect: [] }]",
    },
    /"export": expected \[\], got \[frozen\]/,
  ],
  [
    "a misspelt case",
    { "a.yaml": "cases:\n  - name: x\n    grants: [{ scopes: [] }]\n    expects: []\n" },
    /a.yaml:4: cases\[0\].expects is not a known member; did you mean expect\?/,
  ],
])("policy test rejects %s, and says where", async (_, files, message) => {
  expect(await check(files)).toMatchObject({ status: 1, json: { ok: false, error: expect.stringMatching(message) } });
});

test("files that were saved on Windows compile to the same policy", async () => {
  const cases =
    "cases:\n  - name: Übung\n    grants: [{ scopes: [crm.export] }]\n    task: { actions: [{ scope: crm.export }] }\n    expect: [frozen]\n";
  const windows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
  const [clean, saved] = await Promise.all([
    check({ "site/règle 1.rego": FREEZE, "a.yaml": cases }),
    check({ "site/règle 1.REGO": windows(FREEZE), "a.YML": windows(cases), "site/.#lock.rego": "x" }),
  ]);
  expect(clean.json).toMatchObject({ ok: true, tests: { cases: 1 } });
  expect(saved.json).toEqual(clean.json);
});

test("the example rules pass their tests, and as a bundle they run on a server without opa", async () => {
  const [bundle, examples] = [join(scratch(), "policy.json"), join(ROOT, "policies/examples")];
  expect(
    (await new Service({ time_zones: ["Europe/Berlin"] }).cli("policy", "build", examples, "--out", bundle, "--json"))
      .json,
  ).toMatchObject({ ok: true, tests: { rego: 1, cases: 20 } });
  const env = { HOPGATE_OPA: "/nonexistent/opa" };
  const service = await startService({ policy_bundle: bundle }, undefined, { env });
  expect(await service.outcome(act(service, "crm.export"))).toBe("site/export_frozen");
  expect(await service.metric('hopgate_denials_total{gate="site",code="export_frozen"}')).toBe(1);
  const compiling = new Service({ policy_dir: scratch({ "site/a.rego": FREEZE }) });
  expect(await cli(["serve", "--config", compiling.configFile], { env })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/needs opa.*policy_bundle/),
  });
});
