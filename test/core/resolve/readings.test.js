// What a file resource stands for, by its `as` and its action.
import { linkSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { serviceForAll } from "../../kit/lifecycle.js";
import { scratch, writeFiles } from "../../kit/machine.js";
import { outcomeOf, TOKENS } from "../../kit/service.js";

const [COMPOSED, DECOMPOSED] = ["\u00e9", "e\u0301"];
const names = [
  "draft1.txt",
  "logs/a.log",
  "logs/b.log",
  "v7/app",
  "leaky/ok",
  ".env",
  `th${DECOMPOSED}/cup`,
  "../vault/key",
];
const data = scratch(Object.fromEntries(names.map((name) => [`work/${name}`, ""])));
const work = `${data}/work`;
const links = {
  latest: "v7",
  settings: ".env",
  out: "../vault",
  "../vault/inward": "../work/draft1.txt",
  "leaky/key": "../../vault/key",
  "logs/c.link": "../v7/app",
  [`caf${DECOMPOSED}`]: "../vault",
  "\u212aelvin": "../vault/key",
  [`th${DECOMPOSED}/cr${DECOMPOSED}me`]: "../../vault/key",
  [`cycl${DECOMPOSED}`]: `cycl${COMPOSED}`,
};
for (const [path, target] of Object.entries(links)) symlinkSync(target, `${work}/${path}`);

const noDotEnv = `package hopgate.site

deny contains {"code": "dot_env", "message": "No .env"} if endswith(input.resolved[_][_], "/.env")
`;
const service = serviceForAll({ filesystem_roots: [data], policy_dir: scratch({ "site/env.rego": noDotEnv }) });
const grant = () => service.chain.grant(["read", "write", "delete"].map((action) => `fs:${action}:${work}`));
const request = (action, path, as, chain = grant()) =>
  chain.request("act", [{ scope: `fs:${action}`, resource: `${work}/${path}`, as }], { context: { tenant: "acme" } });

test.each([
  ["write", "draft[1].txt", undefined, ["draft[1].txt"]],
  ["write", "app/[id]/page.tsx", undefined, ["app/[id]/page.tsx"]],
  ["read", "draft?.txt", undefined, ["draft?.txt"]],
  ["read", "draft?.txt", "pattern", ["draft1.txt"]],
  ["write", "${tenant}.txt", undefined, ["acme.txt"]],
  ["write", "${tenant}{a,b}*", "path", ["${tenant}{a,b}*"]],
  ["read", "leaky", "entry", ["leaky"]],
  ["read", "latest", undefined, ["v7"]],
  ["delete", "latest", undefined, ["latest"]],
  ["delete", "latest/", "entry", ["latest"]],
  ["delete", "latest/app", undefined, ["v7/app"]],
  ["delete", "logs/*", "pattern", ["logs/a.log", "logs/b.log", "logs/c.link"]],
  ["delete", "logs/**/c.link", "pattern", ["logs/c.link"]],
  ["delete", "lates[t]", "pattern", ["latest"]],
  ["read", "out/inward", undefined, ["draft1.txt"]],
  ["read", `th${COMPOSED}/cup`, undefined, [`th${COMPOSED}/cup`]],
  ["read", `cycl${COMPOSED}`, undefined, [`cycl${COMPOSED}`]],
])("fs:%s of %s as %s opens %j", async (action, path, as, expected) => {
  const { resolved } = await service.decide(request(action, path, as));
  expect(resolved?.[0].toSorted()).toEqual(expected.map((name) => `${work}/${name}`));
});

test.each([
  ["delete", "logs/*", undefined, "scope/unresolvable"],
  ["write", "{a,b}.txt", undefined, "scope/unresolvable"],
  ["read", "leaky", "path", "scope/scope_not_granted"],
  ["read", "out", "entry", "scope/scope_not_granted"],
  ["write", "leaky/key", undefined, "scope/scope_not_granted"],
  // The link itself is in the vault.
  ["delete", "out/inward", undefined, "scope/scope_not_granted"],
  ["read", `caf${COMPOSED}/key`, undefined, "scope/scope_not_granted"],
  ["write", "Kelvin", "entry", "scope/scope_not_granted"],
  ["read", `th${COMPOSED}/cr${COMPOSED}me`, undefined, "scope/scope_not_granted"],
  ["read", `th${COMPOSED}`, undefined, "scope/scope_not_granted"],
  ["write", "settings", undefined, "site/dot_env"],
])("fs:%s of %s as %s is %s", async (action, path, as, expected) => {
  expect(await service.outcome(request(action, path, as))).toBe(expected);
});

test("as is a 400 if it is unknown, or on an action that has no file", async () => {
  const elsewhere = grant().request("act", [{ scope: "net:egress", resource: "a.example", as: "path" }]);
  for (const asked of [request("read", "logs", "glob"), elsewhere])
    expect((await service.post(asked)).status).toBe(400);
});

test("no directory is read for a name that is not granted, a revoked chain or an unproven caller", async () => {
  const revoked = grant();
  await service.revoke({ grantee: revoked.holder.id });
  for (const [chain, token, reason] of [
    [service.chain.grant([`fs:read:${work}/logs`]), TOKENS.runtime, "scope_not_granted"],
    [revoked, TOKENS.runtime, "revoked"],
    [grant(), TOKENS.gateway, "holder_binding_failed"],
  ]) {
    for (const path of ["v7", "v7/*", `v7/${COMPOSED}`]) {
      utimesSync(`${work}/v7`, 1000, 1000);
      const { reasons } = await service.decide(request("read", path, undefined, chain), token);
      expect([reasons[0].code, statSync(`${work}/v7`).atimeMs]).toEqual([reason, 1_000_000]);
    }
  }
});

test("a request may stand for 16 MiB of paths and no more", async () => {
  const deep = `deep/${Array(14).fill("d".repeat(250)).join("/")}`;
  writeFiles(work, { [`${deep}/0`]: "" });
  for (let n = 1; n < 2500; n++) linkSync(`${work}/${deep}/0`, `${work}/${deep}/${n}`);
  const { task, ...once } = request("read", `${deep}/*`);
  const twice = await service.decide({ ...once, task: { actions: [...task.actions, ...task.actions] } });
  expect([outcomeOf(twice), twice.reasons[0].action]).toEqual(["scope/unresolvable", 1]);
});
