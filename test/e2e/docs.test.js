// Runs each page's examples as a reader would. A fence marked `run` is shell, `file=PATH` is saved, and `output` must be printed.
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "@jest/globals";
import { parse, parseAllDocuments } from "yaml";
import { createProgram } from "../../dist/cli/program.js";
import { loadConfig } from "../../dist/service/config/load.js";
import { ConfigSchema } from "../../dist/service/config/schema.js";
import { GATES } from "../../dist/core/policy/gates.js";
import { loadSidecarConfig, SidecarSchema } from "../../dist/sidecar/setup/config.js";
import { CA, certificate } from "../kit/endpoints.js";
import { freePort, MAIN, onPath, ROOT, run, scratch } from "../kit/machine.js";
import { newKey } from "../kit/tokens.js";

const pages = [
  "README.md",
  "CHANGELOG.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const fencesOf = (text) =>
  [...text.matchAll(/^```(\w+) ?(.*)\n([^]*?)^```$/gm)].map(([, language, mark, body]) => ({ language, mark, body }));

function toShell({ mark, body }) {
  if (mark.startsWith("file=")) return `mkdir -p ${dirname(mark.slice(5))}; cat > ${mark.slice(5)} <<'END'\n${body}END`;
  if (mark !== "run") return "";
  return (
    body
      .replace(/^(.*?) +# exits (\d)$/gm, "status=0; $1 || status=$?; test $status = $2")
      // A reader waits for a server to say that it listens.
      .replace(
        /^(.*) &$/gm,
        ": > started; $1 > started 2>&1 & until grep -qE 'listening|Serving' started; do kill -0 $! || { cat started >&2; exit 1; }; sleep 0.1; done",
      )
      .replace(/^sleep 3$/m, "until test $(grep -c 'policy loaded' started) -ge 2; do sleep 0.1; done; sleep 0.2")
  );
}

for (const page of pages.filter((name) => /^```sh run$/m.test(read(name)))) {
  (read(page).includes("python3") && !onPath("python3") ? test.skip : test)(`the examples of ${page} run`, async () => {
    const ports = {};
    for (const port of [8181, 4100, 4101, 8000, 9000]) ports[port] = await freePort();
    const usesPort = /(?<=127\.0\.0\.1(?::|", )|listen\(|http\.server )\d{4}\b/g;
    const fences = fencesOf(read(page).replace(usesPort, (port) => ports[port] ?? port));
    const cwd = scratch({ "bin/hopgate": `#!/bin/sh\nexec '${process.execPath}' '${MAIN}' "$@"\n` });
    chmodSync(join(cwd, "bin/hopgate"), 0o755);
    mkdirSync(join(cwd, "node_modules"));
    symlinkSync(ROOT, join(cwd, "node_modules/hopgate"));
    for (const name of [".bin", "@a2a-js", "@modelcontextprotocol", "ai", "express", "jose", "langchain", "zod"])
      symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));

    const script = ["set -e", "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT", ...fences.map(toShell)].join(
      "\n",
    );
    const env = {
      PATH: `${cwd}/bin:${dirname(process.execPath)}:${process.env.PATH}`,
      HOPGATE_LISTEN: `127.0.0.1:${ports[8181]}`,
    };
    const { status, stdout, stderr } = await run("bash", ["-c", script], { cwd, env, timeout: 50_000 });
    expect({ status, stderr }).toMatchObject({ status: 0, stderr: "" });
    for (const line of fences.filter(({ mark }) => mark === "output").flatMap(({ body }) => body.trim().split("\n")))
      expect(stdout).toContain(line.replace(/ ?…$/, ""));
  });
}

test("the README's added lines are those of the examples that run, ten at most for each side", () => {
  const shown = fencesOf(read("README.md"))
    .filter(({ language }) => language === "diff")
    .map(({ body }) => body.match(/(?<=^\+).*/gm));
  const marked = fencesOf(read("docs/sdk.md"))
    .map(({ body }) => body.match(/^.*(?= \/\/ \+$)/gm))
    .filter(Boolean);
  expect(shown).toEqual(marked);
  expect(shown.map((lines) => lines.length <= 10)).toEqual([true, true]);
});

test("the README's sidecar is the one that runs, and the manual has each of its keys", () => {
  const manual = read("docs/sidecar.md");
  const shown = fencesOf(read("README.md")).filter(({ body }) => body.includes("4101"));
  expect(shown.map(({ body }) => manual.includes(body))).toEqual([true, true]);
  const keysOf = ({ properties = {}, additionalProperties }) =>
    additionalProperties
      ? keysOf(additionalProperties)
      : Object.entries(properties).flatMap(([name, schema]) => [name, ...keysOf(schema)]);
  expect(keysOf(SidecarSchema).filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});

test("the deployed sidecar's configuration loads, and the rules name its ports and its user", () => {
  const directory = scratch({
    token: "t",
    "key.json": newKey().privateJwk,
    "a.yaml": read("docs/deploy/sidecar.yaml").replaceAll("/etc/secrets/", ""),
  });
  const { listen, outbound } = loadSidecarConfig(join(directory, "a.yaml"));
  const rules = read("docs/deploy/confine-agent.nft");
  expect(rules.match(/(?<=dport )\d+/g)).toEqual([outbound, listen].map((address) => address.split(":")[1]));
  const { containers } = parseAllDocuments(read("docs/deploy/sidecar-pod.yaml"))[0].toJS().spec;
  const { sidecar, agent } = parse(read("docs/deploy/sidecar-compose.yaml"), { merge: true }).services;
  const users = [...containers.map(({ securityContext }) => securityContext.runAsUser), sidecar.user, agent.user];
  const free = /skuid { (.*) }/.exec(rules)[1].split(", ");
  expect(users.map((user) => free.includes(String(user)))).toEqual([true, false, true, false]);
});

test("the configurations in the docs load", () => {
  const { jwks } = newKey();
  const vendors = fencesOf(read("docs/vendors.md"))
    .filter(({ language }) => language === "yaml")
    .map(({ body }) => body)
    .join("");
  const directory = scratch({
    "hopgate/hopgate.yaml": read("docs/deploy/replica.yaml") + vendors,
    "trust/issuer.jwks.json": jwks,
    "hopgate/unit-a.pub.json": jwks,
    "hopgate/vendor-ca.pem": certificate(CA).cert,
  });
  expect(loadConfig(join(directory, "hopgate/hopgate.yaml")).endpoint_exceptions).toHaveLength(1);
});

test("each page for users opens with an example that runs", () => {
  const forUsers = pages.filter((page) => /^docs\/(?!architecture|performance)/.test(page));
  const opensWithExample = (text) =>
    /^```sh run$/m.test(text) && text.slice(0, text.indexOf("```")).split("\n").length < 20;
  expect(forUsers.filter((page) => !opensWithExample(read(page)))).toEqual([]);
});

test("Compose mounts the directory of the issuer's keys, so that a replaced file is seen", () => {
  const [{ jwks_file: keys }] = parse(read("docs/deploy/replica.yaml")).issuers;
  const { services } = parse(read("docs/deploy/compose.yaml"), { merge: true });
  for (const replica of ["hopgate-1", "hopgate-2"]) {
    const { volumes, configs } = services[replica];
    expect(volumes.map(({ target }) => target)).toContain(join(dirname(configs[0].target), dirname(keys)));
  }
});

test("every code, configuration key and command is in the manual", () => {
  const missing = (page, names) => names.filter((name) => !read(page).includes(`\`${name}\``));
  const keysOf = ({ properties = {}, items }) =>
    items
      ? keysOf(items)
      : Object.entries(properties).flatMap(([name, schema]) => [
          name,
          ...(["jwks", "narrow", "login"].includes(name) ? [] : keysOf(schema)),
        ]);
  const commands = createProgram().commands.flatMap((command) =>
    command.commands.length > 0 ? command.commands.map((inner) => `${command.name()} ${inner.name()}`) : command.name(),
  );
  expect(
    missing(
      "docs/reasons.md",
      Object.values(GATES).flatMap(({ codes }) => codes),
    ),
  ).toEqual([]);
  expect(missing("docs/configuration.md", keysOf(ConfigSchema))).toEqual([]);
  expect(
    keysOf(ConfigSchema.properties.login).filter((name) => !new RegExp(`\\b${name}\\b`).test(read("docs/login.md"))),
  ).toEqual([]);
  expect(missing("docs/commands.md", commands)).toEqual([]);
});

test("every link leads somewhere", () => {
  const anchorsOf = (path) =>
    [...readFileSync(path, "utf8").matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https:)([^)#]+)(?:#([^)]+))?\)/g)]
      .filter(([, path, anchor]) =>
        ((target) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor)))(
          join(ROOT, dirname(page), path),
        ),
      )
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
