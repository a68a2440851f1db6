import { linkSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { Resolver } from "../../../dist/core/resolve/resolver.js";
import { serviceForAll } from "../../kit/lifecycle.js";
import { scratch } from "../../kit/machine.js";
import { outcomeOf, TOKENS } from "../../kit/service.js";

const names = [
  "reports/acme/q3.csv",
  "reports/acme/.q4.csv",
  "reports/acme/sub/😀.csv",
  "reports/acme/Übersicht [final].csv",
  "reports/{a,b}",
  "reports/leaky/deep/ok.txt",
  "secrets/key",
  "vault/key",
  "[2027]/a.csv",
  "2/a.csv",
];
const data = scratch(Object.fromEntries(names.map((name) => [name, ""])));
const [volume, unmounted, elsewhere] = [scratch({ "docs/a.txt": "" }), scratch(), scratch({ file: "" })];
const mount = `${scratch()}/mount`;
symlinkSync(volume, mount);
symlinkSync(`${mount}/docs/a.txt`, `${volume}/docs/link`);
for (const folder of ["relay", "cycle", "odd", "far"]) mkdirSync(`${data}/reports/${folder}`);
const links = {
  "reports/latest": "acme/q3.csv",
  "reports/shared": "../secrets",
  "reports/dangling": `${data}/secrets/new`,
  "reports/leaky/deep/.key.csv": "../../../secrets/key",
  "reports/relay/next": "../leaky",
  "reports/cycle/self": ".",
  "reports/loop": "loop",
  "reports/far/out": `${elsewhere}/file`,
  "reports/climb": "shared/../vault/key",
  "reports/phantom": "missing/../acme/q3.csv",
  "secrets/alias": "../vault/key",
  "secrets/inward": "../reports/acme/q3.csv",
};
for (const [path, target] of Object.entries(links)) symlinkSync(target, `${data}/${path}`);
symlinkSync(`${data}/secrets/key`, Buffer.concat([Buffer.from(`${data}/reports/odd/`), Buffer.from([0xff])]));

const service = serviceForAll({
  filesystem_roots: [data, mount, unmounted],
  zones: { internal: ["*.corp.example", "10.0.0.0/8"] },
});
const chain = service.chain.grant([
  `fs:read:${data}/reports`,
  `fs:read:${data}/[2027]`,
  `fs:read:${mount}`,
  `fs:read:${unmounted}`,
  "fs:read:/etc",
  "net:egress:internal",
  "net:egress:xn--bcher-kva.example",
  "net:egress:[::1]",
]);
const context = { tenant: "acme", up: "..", all: "*", nested: "${tenant}", long: "x".repeat(3000) };
const read = (path, token) =>
  service.decide(chain.act("fs:read", { resource: path.startsWith("/") ? path : `${data}/${path}`, context }), token);

test.each(
  Object.entries({
    "reports//acme/./q3.csv": ["reports/acme/q3.csv"],
    "reports/latest": ["reports/acme/q3.csv"],
    "reports/acme/": ["reports/acme"],
    "reports/cycle": ["reports/cycle"],
    "reports/acme/not/yet": ["reports/acme/not/yet"],
    "reports/{a,b}": ["reports/{a,b}"],
    "reports/acme/Übersicht [final].csv": ["reports/acme/Übersicht [final].csv"],
    "reports/${tenant}/*q?.csv": ["reports/acme/.q4.csv", "reports/acme/q3.csv"],
    "reports/acme/[q]3.csv": ["reports/acme/[q]3.csv"],
    "reports/acme/**/[!.qÜ].csv": ["reports/acme/sub/😀.csv"],
    "reports/acme/sub/**": ["reports/acme/sub/😀.csv"],
    "reports/lea*/deep/ok.txt": ["reports/leaky/deep/ok.txt"],
    "reports/leaky/**/*.txt": ["reports/leaky/deep/ok.txt"],
    "reports/cycle/**/x": [],
    "reports/acme/[.][.]/*": [],
    [`reports/acme/${"*a".repeat(100)}`]: [],
    "[2027]/*.csv": ["[2027]/a.csv"],
  }),
)("%s is allowed", async (path, expected) => {
  expect((await read(path)).resolved?.[0].toSorted()).toEqual(expected.map((name) => `${data}/${name}`));
});

test.each([
  "reports/shared/key",
  "reports/shared/*.none",
  "reports/dangling",
  "reports/climb",
  "reports/leaky",
  "reports/relay",
  "reports/lea*",
  "reports/sh*/none",
  "reports/leaky/**/*.csv",
  "reports/relay/**",
  "secrets/inward",
  "secrets/missing",
  "*/acme/q3.csv",
  "/usr",
])("%s is not granted", async (path) => expect(outcomeOf(await read(path))).toBe("scope/scope_not_granted"));

test.each([
  "reports/../secrets/key",
  "reports/loop",
  "reports/phantom",
  "reports/far",
  "reports/odd",
  "reports/{acme,shared}/key",
  "reports/a\0b",
  "reports/${nobody}",
  "reports/${constructor}",
  "reports/${up}/secrets",
  "reports/${all}",
  "reports/${nested}",
  "reports/${long}/${long}",
  "/etc/hostname",
  `${unmounted}/a`,
])("%j is unresolvable", async (path) => expect(outcomeOf(await read(path))).toBe("scope/unresolvable"));

test("a root that is a symlink keeps its configured name", async () => {
  expect((await read(`${mount}/docs/link`)).resolved).toEqual([[`${mount}/docs/a.txt`]]);
});

test("a denial shows where a link inside the grant leads, and no more", async () => {
  const said = async (path, token) => JSON.stringify((await read(path, token)).reasons);
  expect(await said("reports/shared/alias")).toContain(`resolves to ${data}/secrets/alias,`);
  expect(await said("reports/shared/alias")).not.toContain("vault");
  expect(await said("reports/shared/*")).not.toMatch(/key|alias/);
  expect(await said("reports/far")).not.toContain(elsewhere);
  expect(await said("reports/shared/key", TOKENS.gateway)).not.toContain("secrets");
});

test("a file that becomes a symlink is seen by the next decision", async () => {
  writeFileSync(`${data}/reports/swap`, "");
  expect((await read("reports/swap")).allow).toBe(true);
  rmSync(`${data}/reports/swap`);
  symlinkSync("../secrets/key", `${data}/reports/swap`);
  expect((await read("reports/swap")).allow).toBe(false);
});

test("a directory that becomes a symlink is seen by each request that comes after", async () => {
  mkdirSync(`${data}/reports/moving`);
  writeFileSync(`${data}/reports/moving/key`, "");
  const readTogether = async () => {
    const decisions = await Promise.all(Array.from({ length: 16 }, () => read("reports/moving/key")));
    return new Set(decisions.map(outcomeOf));
  };
  expect(await readTogether()).toEqual(new Set(["allow"]));
  rmSync(`${data}/reports/moving`, { recursive: true });
  symlinkSync("../secrets", `${data}/reports/moving`);
  expect(await readTogether()).toEqual(new Set(["scope/scope_not_granted"]));
});

test("a request may visit 100,000 entries and no more, and lets others run meanwhile", async () => {
  const big = scratch({ "many/0": "" });
  for (let n = 1; n < 10_000; n++) linkSync(`${big}/many/0`, `${big}/many/${n}`);
  let turns = 0;
  const ticking = setInterval(() => turns++, 1);
  const { resolutions } = await new Resolver([big]).resolve(
    { actions: Array(11).fill({ scope: "fs:read", resource: `${big}/many` }) },
    { paths: () => [], walkable: (named) => [...named.keys()] },
  );
  clearInterval(ticking);
  expect(resolutions.map(({ problem }) => problem)).toEqual([
    ...Array(10).fill(null),
    expect.stringContaining("more than 100000 directory entries"),
  ]);
  expect(turns).toBeGreaterThan(0);
});

const reach = (resource) => service.decide(chain.act("net:egress", { resource, context }));

test.each(
  Object.entries({
    "wss://Bücher.example./x": "xn--bcher-kva.example",
    "${tenant}.corp.example:5432": "acme.corp.example",
    "http://0x0a.1.2.3/": "10.1.2.3",
    "[0:0::1]:80": "[::1]",
  }),
)("%s resolves to %s", async (resource, host) => expect((await reach(resource)).resolved).toEqual([[host]]));

test.each([
  "corp.example",
  "https://other.example/#.corp.example",
  "http://[::ffff:11.0.0.1]/",
  "10.0.0.1.other.example",
])("%s is not granted", async (resource) => {
  expect(outcomeOf(await reach(resource))).toBe("scope/scope_not_granted");
});

test.each([
  "",
  "https://a.corp.example@other.example",
  "https://@a.corp.example",
  "s3://a.corp.example",
  "file:/a.corp.example",
  "https://other.example\\.corp.example",
  "https://%2A.corp.example",
  "https://a..corp.example",
  "https://a.corp.\texample",
  "internal",
  "$(id).corp.example",
  "https://other.example;.corp.example/",
  "https://a%60b.corp.example",
  "https://a＆b.corp.example",
])("%j is unresolvable", async (resource) => expect(outcomeOf(await reach(resource))).toBe("scope/unresolvable"));
