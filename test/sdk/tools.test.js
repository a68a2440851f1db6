// Tools of every shape, against the service that hopgate/testing starts.
import { lstatSync, renameSync, symlinkSync } from "node:fs";
import { afterAll, describe, expect, test } from "@jest/globals";
import { Hopgate } from "../../dist/sdk/index.js";
import { startTestService } from "../../dist/sdk/testing/index.js";
import { ROOT, run, scratch } from "../kit/machine.js";
import { rule } from "../kit/rules.js";

const data = scratch({ "docs/a.txt": "", "docs/b.txt": "", "work/draft.txt": "", "secrets/key": "" });
symlinkSync("b.txt", `${data}/docs/latest`);
symlinkSync("../secrets/key", `${data}/docs/leak`);

const service = await startTestService({
  policyDir: scratch({
    "site/a.rego": rule('"barred" in input.task.actions[_].args.to'),
    "site/b.rego": rule("to_number(input.task.actions[_].args.price) > 5"),
  }),
});
afterAll(() => service.close());

const refusals = [];
const gateWith = (options) =>
  new Hopgate({ ...service.options, onToolRefusal: ({ message }) => refusals.push(message), ...options });
const FILES = [`fs:read:${data}/docs`, `fs:read:${data}/work`, `fs:write:${data}/work`];
const GRANT = { scopes: [...FILES, "mail.send", "net:egress:a.example"] };
const MAIL = { scope: "mail.send" };
const codesOf = ({ reasons }) => reasons?.map(({ code }) => code);

/** What the body gets, or the denial. */
async function call(spec, args, { grant = GRANT, gate = gateWith() } = {}) {
  return gate.run(await service.grant(grant), () => gate.task.tool(spec, (given) => given)(args));
}

test("a list under a constraint that reads one value is explained, to the developer alone", async () => {
  const grant = { scopes: ["mail.send"], constraints: [{ key: "to", email_domain: ["acme.example"] }] };
  const { message } = await call(MAIL, { to: ["ana@acme.example"] }, { grant });
  expect(message).toContain("; give one value. ");
  expect(refusals.at(-1)).toContain("the constraint needs an `at` that ends in /*");
});

describe.each([
  ["by the service", {}],
  ["here", { filesystemRoots: [data] }],
])("resources that are resolved %s", (_, options) => {
  const gate = gateWith(options);

  test("keep their shapes, beside a scope and a URL", async () => {
    const spec = { scope: "mail.send", resources: { files: "fs:read", copy: "fs:write", hook: "net:egress" } };
    const args = {
      files: [`${data}/docs/latest`, `${data}/docs/a.txt`],
      copy: `${data}/work/*`,
      hook: "A.example/${x}",
    };
    expect(await call(spec, args, { gate })).toEqual({
      files: [`${data}/docs/b.txt`, `${data}/docs/a.txt`],
      copy: `${data}/work/*`,
      hook: "https://a.example/$%7Bx%7D",
    });
    for (const change of [
      { files: [`${data}/docs/a.txt`, `${data}/docs/leak`] },
      { copy: data },
      { hook: "b.example" },
    ])
      expect(codesOf(await call(spec, { ...args, ...change }, { gate }))).toEqual(["scope_not_granted"]);
  });

  test("let a move rename a link, and not what it leads to", async () => {
    const [source, destination] = ["link", "moved"].map(
      (name) => `${data}/work/${name}-${Object.keys(options).length}`,
    );
    symlinkSync("draft.txt", source);
    const spec = { resources: { source: ["fs:read", "fs:write"], destination: "fs:write" } };
    const args = await call(spec, { source, destination }, { gate });
    renameSync(args.source, args.destination);
    expect(lstatSync(destination).isSymbolicLink()).toBe(true);
  });
});

test("a resource that is absent, empty, too many or no string is denied, unless it is optional", async () => {
  const path = `${data}/docs/a.txt`;
  for (const files of [undefined, null, [], 5, [path, 5], [[path]], Array(300).fill(path)])
    expect(codesOf(await call({ ...MAIL, resources: { files: "fs:read" } }, { files }))).toEqual(["unresolvable"]);
  const resources = { files: { scope: "fs:read", optional: true } };
  expect([await call({ ...MAIL, resources }, {}), await call({ ...MAIL, resources }, { files: [] })]).toEqual([
    {},
    { files: [] },
  ]);
  expect(codesOf(await call({ ...MAIL, resources }, { files: [`${data}/docs/leak`] }))).toEqual(["scope_not_granted"]);
  expect(codesOf(await call({ resources }, {}))).toEqual(["unresolvable"]);
});

test.each([
  [undefined, /must be an object/],
  [{}, /needs a scope/],
  [{ resources: {} }, /needs a scope/],
  [{ scope: "mail.*" }, /one operation/],
  [{ scope: "fs:read" }, /needs the argument that it opens/],
  [{ scope: "mail.send", resouces: {} }, /did you mean resources/],
  [{ scope: "mail.send", resource: "to" }, /such as fs:read/],
  [{ scope: "mail.send", omit: "text" }, /must be a list/],
  [{ scope: "fs:read", resource: "a", resources: { b: "fs:read" } }, /not both/],
  [{ resources: { a: [] } }, /one or more scopes/],
  [{ resources: { a: "crm.read" } }, /needs a scope such as fs:read/],
  [{ resources: { a: ["fs:read", "net:egress"] } }, /all fs: or all net:/],
  [{ resources: { a: { scope: "fs:read", as: "pattern" } } }, /path, entry$/],
  [{ resources: { a: { scope: "fs:read", optional: "no" } } }, /true or false/],
])("%j is no tool", (spec, cause) => expect(() => service.gate.tool(spec, () => undefined)).toThrow(cause));

describe("the body", () => {
  test("gets a copy of each kind of value, and nothing that the rules were not shown", async () => {
    const given = () => ({
      when: new Date(0),
      where: new URL("https://a.example/"),
      tags: new Set(["a"]),
      sizes: new Map([["a", 1n]]),
      bytes: Buffer.from("ab"),
      ["__proto__"]: { admin: true },
    });
    const args = given();
    const got = await call(MAIL, args);
    expect(got).toEqual(given());
    expect(Object.keys(args).filter((name) => got[name] === args[name])).toEqual([]);
    expect((await service.decisions()).at(-1).task.actions[0].args).toMatchObject({
      when: "1970-01-01T00:00:00.000Z",
      tags: ["a"],
      sizes: [["a", 1]],
      bytes: "YWI=",
    });
    expect(codesOf(await call(MAIL, { to: new Set(["barred"]) }))).toEqual(["frozen"]);
    expect(await call(MAIL, { to: { real: "barred", toJSON: () => ["a"] } })).toEqual({ to: ["a"] });
    const cycle = {};
    cycle.self = cycle;
    for (const value of [NaN, Infinity, new Date(NaN), cycle])
      expect(codesOf(await call(MAIL, { value }))).toEqual(["unresolvable"]);
  });

  test("keeps its this, its name and a first parameter that is no object", async () => {
    const browser = {
      visited: [],
      visit: service.gate.tool({ resources: { input: "net:egress" } }, function visit(url, depth) {
        this.visited.push([url, depth]);
      }),
    };
    await service.run(GRANT, () => Promise.all([browser.visit("a.example", 2), browser.visit("b.example")]));
    expect([browser.visited, browser.visit.name, browser.visit.length]).toEqual([
      [["https://a.example/", 2]],
      "visit",
      2,
    ]);
  });

  test("that is a generator stays in its task wherever it is read, and spends nothing unread", async () => {
    const { gate } = service;
    const inner = gate.tool(MAIL, () => "sent");
    const body = async function* () {
      yield inner();
      yield inner();
    };
    const grant = { scopes: ["mail.send"], constraints: [{ key: "max_calls", max_lifetime: 3 }] };
    const [, stream, last] = await service.run(grant, (task) =>
      [1, 2, 3].map(() => task.tool(MAIL, body.bind(null))()),
    );
    const values = [];
    for (const each of [stream, last]) for await (const value of each) values.push(codesOf(value) ?? value);
    expect(values).toEqual(["sent", "sent", ["ceiling_exceeded"]]);
  });
});

test("what is tied to a task runs under it inside another, and a task spreads as plain data", async () => {
  const { gate } = service;
  const ambient = gate.tool(MAIL, () => "sent");
  const tied = await service.run({ scopes: ["crm.read"] }, (task) => [task.bind(ambient), task.tool(MAIL, ambient)]);
  const results = await service.run(GRANT, (task) =>
    Promise.all([...tied.map((tool) => tool()), gate.run({ ...task, id: "copy" }, ambient)]),
  );
  expect(results.map((result) => result.denied ?? result)).toEqual([true, true, "sent"]);
});

describe("a denial tells the model only what it can act on, and the developer all of it", () => {
  const bound = (key) => ({ grant: { ...GRANT, constraints: [{ key, max: 1 }] } });
  test.each([
    ["arguments", /rows is missing.*give it\. /, () => call(MAIL, {}, bound("rows"))],
    ["omit", /text is not shown/, () => call({ ...MAIL, omit: ["text"] }, { text: "a" }, bound("text"))],
    ["as the audience", /not set up.*stop/, () => call(MAIL, {}, { gate: gateWith({ agent: { id: "another" } }) })],
    ["401", /not set up.*stop/, () => call(MAIL, {}, { gate: gateWith({ token: "stale-token-0123456789" }) })],
    ["127.0.0.1", /try again/, () => call(MAIL, {}, { gate: gateWith({ url: "http://127.0.0.1:9", timeoutMs: 200 }) })],
    ["to_number", /check each argument/, () => call(MAIL, { price: "5,000" })],
    ["413", /too large/, () => call(MAIL, { text: "a".repeat(2 << 20) })],
    [
      "filesystem_roots",
      /cannot be checked/,
      () => call({ resources: { path: "fs:read" } }, { path: "/a" }, { gate: gateWith({ filesystemRoots: [data] }) }),
    ],
  ])("%s", async (advice, told, attempt) => {
    const denial = await attempt();
    expect(denial.message).toMatch(told);
    expect(JSON.stringify(denial)).not.toMatch(new RegExp(advice.replace(/^\d+$/, " $&")));
    expect(refusals.at(-1)).toMatch(new RegExp(advice));
  });
});

test("a denial of several paths lists once what the task may use", async () => {
  const { message } = await call({ resources: { paths: "fs:read" } }, { paths: ["/a", "/b"] });
  expect(message.match(/is not granted|may use/g)).toEqual(["is not granted", "may use", "is not granted"]);
});

test("a test's service revokes what it has granted, warns once by default, and lets its process end", async () => {
  const script = `const { startTestService } = await import("hopgate/testing");
    const service = await startTestService();
    const tool = service.gate.tool({ scope: "a.b" }, () => "ran");
    const before = await service.grant({ scopes: ["a.b"] });
    await service.revoke();
    const results = [await service.gate.run(before, tool), await service.gate.run(before, tool)];
    results.push(await service.run({ scopes: ["a.b"] }, () => tool()));
    console.log(JSON.stringify([results.map((one) => one.reasons?.[0].code ?? one), (await service.decisions()).length]));
    await service.close();`;
  const { json, stderr } = await run(process.execPath, ["--input-type=module", "-e", script], { cwd: ROOT });
  expect([json, stderr.match(/HopgateWarning: a.b was refused/g).length]).toEqual([
    [["revoked", "revoked", "ran"], 3],
    1,
  ]);
  await expect(startTestService({ config: { store: "postgres://a" } })).rejects.toThrow(/sets store itself/);
  await expect(startTestService({ config: { zone: {} } })).rejects.toThrow(/did you mean zones/);
});
