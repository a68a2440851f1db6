// The package as a stranger gets it, outside the checkout.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import semver from "semver";
import { downloadOpa } from "../../scripts/tools.mjs";
import { afterThisTest } from "../kit/lifecycle.js";
import { eventually, freePort, listening, ROOT, run, scratch, writeFiles } from "../kit/machine.js";
import { hex } from "../kit/service.js";

const MINUTES = 60_000;
// npm passes its own settings on in the environment, this project's directory among them.
const env = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^npm_(package|lifecycle|config_(local_prefix|allow))/.test(name))
    .map((name) => [name, undefined]),
);

async function must(command, args, cwd) {
  const result = await run(command, args, { cwd, env });
  expect(result.status === 0 ? "" : `${command} ${args.join(" ")}: ${result.stdout}${result.stderr}`).toBe("");
  return result;
}

const repository = scratch();
beforeAll(async () => {
  const { stdout } = await must("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], ROOT);
  for (const path of stdout.split("\0").filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, path), join(repository, path));
  for (const args of [
    ["init"],
    ["add", "."],
    ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "A copy"],
  ])
    await must("git", args, repository);
});

/** Starts a program that serves until the test ends. */
function background(command, args, cwd, listen) {
  const child = spawn(command, args, {
    cwd,
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
    env: { ...process.env, ...env, HOPGATE_LISTEN: listen },
  });
  afterThisTest(() => child.exitCode === null && process.kill(-child.pid, "SIGKILL") && once(child, "exit"));
  return child;
}

async function expectWorkingCommand(project) {
  await must("npx", ["--no", "hopgate", "init"], project);
  const listen = `127.0.0.1:${await freePort()}`;
  let said = "";
  background("npx", ["--no", "hopgate", "serve"], project, listen).stderr.on("data", (chunk) => (said += chunk));
  await eventually(() => expect(said).toContain('"listening"'));
  await eventually(async () => expect((await fetch(`http://${listen}/readyz`)).status).toBe(200));
  expect((await fetch(`http://${listen}/console/main.js`)).status).toBe(200);
}

test(
  "from a tarball, with no install scripts: the command runs, and the SDK imports with its types from ESM and CommonJS",
  async () => {
    const project = scratch({ "package.json": { private: true } });
    // Packing runs the build, which would pull dist/ from under the other tests.
    const copy = scratch();
    for (const path of [
      "dist",
      "policies",
      "openapi.yaml",
      "README.md",
      "CHANGELOG.md",
      "LICENSE",
      "package.json",
      "docs",
      "test/kit",
      "src",
    ])
      cpSync(join(ROOT, path), join(copy, path), { recursive: true });
    await must("npm", ["pkg", "delete", "scripts.prepare"], copy);
    await must("npm", ["pack", "--pack-destination", project], copy);
    const tarball = readdirSync(project).find((name) => name.endsWith(".tgz"));
    await must(
      "npm",
      ["install", "--ignore-scripts", "--prefer-offline", `./${tarball}`, "@a2a-js/sdk@1", "@types/node@20"],
      project,
    );
    const shipped = readdirSync(join(project, "node_modules/hopgate"), { recursive: true }).filter(
      (path) => !path.startsWith("node_modules"),
    );
    expect(shipped.filter((path) => /^(src|test|docs|dist\/demo)|_test\.rego$/.test(path))).toEqual([]);
    await expectWorkingCommand(project);

    const program = `import { delegate, DelegationRefused, generateKey, Hopgate, issue, type Decision } from "hopgate";
    import { withGrant } from "hopgate/a2a";
    import { guardTransport } from "hopgate/mcp";
    export async function main() {
      const to = { id: "a", key: await generateKey() };
      const chain: string[] = await issue({ key: to.key, issuer: "i", principal: "p", to, scopes: ["crm.read", "task:delegate"] });
      const refusal: unknown = await delegate({ chain, key: to.key, to, scopes: ["crm.*"] }).catch((error) => error);
      const read = new Hopgate({ url: "http://127.0.0.1:9", token: "t" }).tool({ scope: "fs:read", resource: "path" }, ({ path }: { path: string[] }) => path.length);
      // @ts-expect-error A tool's caller gives one path.
      const misuse = () => read({ path: ["/a"] });
      // @ts-expect-error A decision has no such member.
      const misread = (decision: Decision) => decision.alow;
      console.log(refusal instanceof DelegationRefused, typeof withGrant, typeof guardTransport, typeof misuse, typeof misread);
    }
    void main();`;
    writeFiles(project, { "esm.mts": program, "cjs.cts": program });
    const tsc = [join(ROOT, "node_modules/typescript/bin/tsc"), "--strict", "--target", "es2022", "esm.mts", "cjs.cts"];
    // Under node16, the A2A SDK's own declarations do not check from CommonJS.
    await must(process.execPath, [...tsc, "--module", "node16", "--skipLibCheck"], project);
    await must(process.execPath, [...tsc, "--module", "nodenext"], project);
    const testing = `import("hopgate/testing").then(async ({ startTestService }) => {
      const service = await startTestService();
      console.log(await service.run({ scopes: ["a.b"] }, (task) => task.tool({ scope: "a.b" }, () => "ran")()));
      await service.close();
    })`;
    expect((await must(process.execPath, ["-e", testing], project)).stdout).toBe("ran\n");
    expect(shipped).toContain("dist/sdk/mcp/maps/filesystem.yaml");
    await must("npm", ["prune", "--omit=optional", "--ignore-scripts"], project);
    expect(
      readdirSync(join(project, "node_modules"), { recursive: true }).filter((path) => path.endsWith(".node")),
    ).toEqual([]);
    for (const file of ["esm.mjs", "cjs.cjs"])
      expect((await must(process.execPath, [file], project)).stdout).toBe("true function function function function\n");
  },
  5 * MINUTES,
);

test(
  "from a git URL: it builds itself, and the command runs",
  async () => {
    const project = scratch({ "package.json": { private: true } });
    await must("npm", ["install", "--prefer-offline", `git+file://${repository}`], project);
    await expectWorkingCommand(project);
  },
  5 * MINUTES,
);

test("every locked package runs on the oldest Node that hopgate does", () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
  const oldest = semver.minVersion(packages[""].engines.node);
  const unfit = Object.entries(packages).filter(([, { engines }]) => !semver.satisfies(oldest, engines?.node ?? "*"));
  expect(unfit.map(([path]) => path)).toEqual([]);
});

test("a dependency with a binary is pinned, since one for a later Node would crash an install that has no lock file", () => {
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const withBinary = Object.entries({ ...dependencies, ...optionalDependencies }).filter(([name]) =>
    readdirSync(join(ROOT, "node_modules", name), { recursive: true }).some((path) => path.endsWith(".node")),
  );
  expect(withBinary.map(([name]) => name)).toContain("sodium-native");
  expect(withBinary.filter(([, range]) => !semver.valid(range))).toEqual([]);
});

test("what npm start runs prints two curl commands: one is allowed, and one refused with a remedy", async () => {
  const child = background(process.execPath, [join(ROOT, "dist/demo/quickstart.js")], scratch(), "127.0.0.1:0");
  const commands = (await once(child.stdout, "data")).toString().match(/curl .*/g);
  const [allowed, refused] = await Promise.all(
    commands.map(async (command) => (await run("sh", ["-c", command])).json),
  );
  expect([allowed.allow, refused.reasons]).toEqual([
    true,
    [expect.objectContaining({ code: "not_narrower", message: expect.stringContaining("remove it") })],
  ]);
});

test("a downloaded opa is kept only if it matches its checksum", async () => {
  const release = createServer(({ url }, response) =>
    response.end(
      url.endsWith(".sha256")
        ? `${hex("the program")}  opa\n`
        : url.startsWith("/good")
          ? "the program"
          : "something else",
    ),
  );
  const origin = `http://127.0.0.1:${await listening(release)}`;
  afterThisTest(() => release.close().closeAllConnections());
  const bin = scratch();
  await expect(downloadOpa(bin, `${origin}/bad`)).rejects.toThrow(/checksum/);
  expect(readdirSync(bin)).toEqual([]);
  await downloadOpa(bin, `${origin}/good`);
  expect(readdirSync(bin)).toEqual(["opa"]);
});
