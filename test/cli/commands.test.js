import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { createProgram } from "../../dist/cli/program.js";
import { certificate, server } from "../kit/endpoints.js";
import { afterThisTest, startService } from "../kit/lifecycle.js";
import { cli, freePort, listening, scratch } from "../kit/machine.js";
import { hex, Service, TOKENS } from "../kit/service.js";
import { newKey } from "../kit/tokens.js";

test("init writes secrets that only their owner can read, and never over what is there", async () => {
  const cwd = scratch();
  expect((await cli(["init"], { cwd })).status).toBe(0);
  const secrets = ["keys/issuer.json", "keys/agent.json", "tokens/runtime", "tokens/admin"].map((path) =>
    join(cwd, path),
  );
  expect(secrets.map((path) => statSync(path).mode & 0o777)).toEqual(Array(4).fill(0o600));
  const before = secrets.map((path) => readFileSync(path, "utf8"));
  expect(await cli(["init"], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/hopgate.yaml already exists/),
  });
  expect(await cli(["keygen", "--out", "keys/issuer.json"], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/already exists/),
  });
  expect(secrets.map((path) => readFileSync(path, "utf8"))).toEqual(before);
});

test("every fault of a configuration is reported at once, with its line and path", async () => {
  const yaml = `listen: "8181"
filesystem_root: [/data]
clients:
  - { id: a, token_sha256: "${hex("a")}", roles: [decide], acts_for: ["team/*"] }
issuers:
  - { iss: one, jwks_file: missing.json }
  - { iss: two, jwks_uri: "http://keys.example/", principals: [], scopes: ["fs:read:data"] }
zones: { corp.example: ["10.0.0.0/33"] }
time_zones: [Europe/Berlim]
workers: many
endpoint_exceptions: [{ principal: "*", url: x, expires: never, waive: [card_unsigend], reason: r }]
`;
  const { status, stderr } = await cli(["serve"], { cwd: scratch({ "hopgate.yaml": yaml }) });
  expect(status).toBe(2);
  expect(stderr.replace("hopgate: ", "").trim().split("\n")).toEqual(
    [
      /^hopgate.yaml:1: listen .*host:port/,
      /^hopgate.yaml:2: filesystem_root is not a known member; did you mean filesystem_roots\?/,
      /^hopgate.yaml:4: clients\[0\].acts_for\[0\] .*enforcer/,
      /^hopgate.yaml:6: issuers\[0\].principals is required/,
      /^hopgate.yaml:6: issuers\[0\].scopes is required/,
      /^hopgate.yaml:6: issuers\[0\].jwks_file .*missing.json/,
      /^hopgate.yaml:7: issuers\[1\].jwks_uri .*https/,
      /^hopgate.yaml:7: issuers\[1\].scopes .*not a valid scope/,
      /^hopgate.yaml:8: zones\["corp.example"\] must be named with one/,
      /^hopgate.yaml:8: zones\["corp.example"\]\[0\] .*CIDR/,
      /^hopgate.yaml:9: time_zones\[0\] .*Berlim/,
      /^hopgate.yaml:10: workers must be a number or auto/,
      /^hopgate.yaml:11: endpoint_exceptions\[0\].principal must be one holder's exact name/,
      /^hopgate.yaml:11: endpoint_exceptions\[0\].waive\[0\] .*did you mean card_unsigned\?/,
    ].map((line) => expect.stringMatching(line)),
  );
});

test("a client's token can come from a file or the environment, and must be there, long and its own", async () => {
  const file = join(scratch({ token: `\uFEFF${TOKENS.runtime}\r\n` }), "token");
  const clients = [
    { id: "a", token_file: file, roles: ["admin"] },
    { id: "b", token_env: "B_TOKEN", roles: ["admin"] },
  ];
  const service = await startService({ clients }, undefined, { env: { B_TOKEN: TOKENS.admin } });
  for (const token of [TOKENS.runtime, TOKENS.admin])
    expect((await service.call("GET", "/v1/policy", undefined, token)).status).toBe(200);
  for (const [value, cause] of [
    ["", /B_TOKEN is not set/],
    ["short", /at least 16/],
    [TOKENS.runtime, /same token as the client a/],
  ]) {
    expect(await cli(["serve", "--config", service.configFile], { env: { B_TOKEN: value } })).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(cause),
    });
  }
});

test("keys, chains and the configuration read the same with a BOM, CRLF and non-ASCII names; UTF-16 is named as the cause", async () => {
  const [issuer, agent] = [newKey("ES256"), newKey()];
  const windows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}\r\n\r\n`;
  const cwd = scratch({
    "clé privée.pem": windows(issuer.privateKey.export({ type: "sec1", format: "pem" })),
    "agent.json": windows(JSON.stringify({ keys: [agent.privateJwk] }, null, 2)),
    "émetteur.json": windows(JSON.stringify(issuer.jwk, null, 2)),
    "hopgate.yaml": windows("clients: []\nissuers:\n  - iss: émetteur\n    jwks_file: émetteur.json\n"),
    "wide.json": Buffer.from("\uFEFF[]", "utf16le"),
  });
  const grant = ["--to", "zoë", "--to-key", "agent.json", "--scope", "fs:read:/données/", "--scope", "task:delegate"];
  const root = await cli(
    ["issue", "--key", "clé privée.pem", "--issuer", "émetteur", "--principal", "acct:zoë", ...grant],
    { cwd },
  );
  const child = await cli(
    [
      "delegate",
      join(scratch({ chain: windows(root.stdout) }), "chain"),
      "--key",
      "agent.json",
      ...grant,
      "--out",
      "chaîne.json",
    ],
    { cwd },
  );
  expect(child.status).toBe(0);
  expect((await cli(["verify", "chaîne.json", "--json"], { cwd })).json).toMatchObject({
    valid: true,
    effective: { scopes: ["fs:read:/données", "task:delegate"] },
  });
  expect(await cli(["verify", "wide.json"], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/wide.json: it is not UTF-8/),
  });
});

test("a key of no known type is refused with its file's name", async () => {
  const cwd = scratch({ "odd.json": { kty: "okp" } });
  const result = await cli(
    ["issue", "--key", "odd.json", "--issuer", "i", "--principal", "p", "--to", "a", "--to-key", "odd.json"],
    { cwd },
  );
  expect(result).toMatchObject({ status: 2, stderr: expect.stringMatching(/odd.json: it is not a JWK/) });
});

test("decide and revoke give 0 for yes, 1 for no and 2 when they could not run", async () => {
  const service = await startService();
  const chain = service.chain.grant(["crm.read"]);
  const cwd = scratch({ "chain.json": chain.tokens, "request.json": chain.act(), runtime: TOKENS.runtime });
  const ask = (...args) => cli([...args, "--url", service.url], { cwd, env: { HOPGATE_TOKEN: TOKENS.admin } });
  expect(await ask("decide", "request.json", "--token-file", "runtime")).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^ALLOW/),
  });
  const { id } = (await ask("revoke", "--grantee", chain.holder.id, "--json")).json;
  expect(await ask("decide", "chain.json", "--scope", "crm.read", "--token-file", "runtime")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("freshness/revoked (hop 0)"),
  });
  expect((await ask("revoke", "--list")).stdout).toContain(id);
  expect((await ask("revoke", "--lift", id)).status).toBe(0);
  expect(await ask("decide", "request.json", "--json")).toMatchObject({
    status: 2,
    json: { error: expect.stringMatching(/403.*role decide/) },
  });
});

test("revoke finds the service in a configuration that has a fault elsewhere", async () => {
  const service = await startService();
  const reaching = `listen: ${new URL(service.url).host}\nclients: [{ id: admin, roles: [admin], token_file: admin }]\n`;
  const revoke = (text) =>
    cli(["revoke", "--grantee", "agent", "--config", `${scratch({ "a.yaml": text, admin: TOKENS.admin })}/a.yaml`]);
  expect(await revoke(`${reaching}issuers: [{ jwks_file: gone.json }]\nmispelt: 1\n`)).toMatchObject({ status: 0 });
  for (const [text, cause] of [
    ["listen: 8181\nclients: []", "listen must be host:port"],
    ["clients: [admin]", "clients must list the clients"],
    ["- a list", "clients must list the clients"],
    ["clients: [{ roles: admin, token_file: admin }]", "needs the token of a client with the role admin"],
    [`${reaching}listen: 127.0.0.1:1`, "a.yaml:3: Map keys must be unique"],
  ])
    expect(await revoke(text)).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
});

test("a command trusts the configuration's certificate, and an admin may list approvals", async () => {
  const { certFile, key } = certificate(server("IP:127.0.0.1"));
  const files = scratch({ key, admin: TOKENS.admin });
  const service = await startService({
    listen: `127.0.0.1:${await freePort()}`,
    tls: { cert_file: certFile, key_file: `${files}/key` },
    clients: [{ id: "admin", roles: ["admin"], token_file: `${files}/admin` }],
  });
  expect(await service.cli("approvals", "list", "--json")).toMatchObject({ status: 0, json: { total: 0 } });
  expect(await service.cli("revoke", "--list", "--url", service.url)).toMatchObject({
    status: 2,
    stderr: `hopgate: hopgate at ${service.url} gave no answer: self-signed certificate\n`,
  });
  expect((await service.cli("revoke", "--list", "--url", service.url, "--ca", certFile)).status).toBe(0);
});

test("an answer that breaks off, however it starts, is no answer", async () => {
  const stranger = createServer((request, response) => {
    response.writeHead(200, { "content-length": 500 });
    response.write('{"allow":true,"decision_id":"a","reasons":[]}', () => request.socket.resetAndDestroy());
  });
  const url = `http://127.0.0.1:${await listening(stranger)}`;
  afterThisTest(() => stranger.close());
  const options = { cwd: scratch({ "request.json": {} }), env: { HOPGATE_TOKEN: "t" } };
  expect(await cli(["decide", "request.json", "--url", url], options)).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^hopgate: hopgate at .* gave no answer: .*\n$/),
  });
});

test("revoke does not say Revoked on the word of something that is not hopgate", async () => {
  const stranger = createServer(({ method }, response) => response.end(method === "DELETE" ? "" : "{}"));
  const url = `http://127.0.0.1:${await listening(stranger)}`;
  afterThisTest(() => stranger.close().closeAllConnections());
  for (const args of [["--grantee", "a"], ["--lift", "a"], ["--list"]])
    expect(await cli(["revoke", ...args, "--url", url], { env: { HOPGATE_TOKEN: "t" } })).toMatchObject({
      status: 2,
      stdout: "",
    });
});

test("no option of any command keeps only the last of two values", () => {
  const pathsOf = (command, path = []) =>
    command.commands.length > 0
      ? command.commands.flatMap((inner) => pathsOf(inner, [...path, inner.name()]))
      : command.options.filter(({ required }) => required).map((option) => [path, option]);
  const options = pathsOf(createProgram());
  expect(options.length).toBeGreaterThan(80);
  for (const [path, option] of options) {
    const command = path.reduce(
      (parent, name) => parent.commands.find((inner) => inner.name() === name),
      createProgram(),
    );
    const value = option.argChoices?.[0] ?? "1";
    const twice = () => command.parseOptions([option.long, value, `${option.long}=${value}`]);
    if (option.description.includes("repeat")) {
      twice();
      expect(command.opts()[option.attributeName()]).toEqual([value, value]);
    } else expect(twice).toThrow(`${option.long} is given twice`);
  }
});

test.each([
  [["--args", '{"rows":9999,"rows":5}'], /--args can be read in two ways: rows is given twice/],
  [["--args", '{"id":730000000000000019}'], /id is an integer beyond/],
  [["--context", "tenant=a", "--context", "tenant=b"], /--context gives "tenant" twice/],
])("decide %j could not run", async (args, cause) => {
  const cwd = scratch({ "chain.json": new Service().chain.grant(["crm.read"]).tokens });
  expect(await cli(["decide", "chain.json", "--scope", "crm.read", ...args], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(cause),
  });
});

test.each([
  [["--help"], 0],
  [["audit", "verify", "--help"], 0],
  [[], 2],
  [["serv"], 2],
  [["verify"], 2],
  [["keygen", "--alg", "none", "--out", "x"], 2],
])("hopgate %j exits with %i", async (args, status) => {
  expect((await cli(args)).status).toBe(status);
});

test("a configuration that is empty, not a map or not YAML is named as such", async () => {
  const service = new Service();
  for (const [text, cause] of [
    ["# Nothing.\n", /hopgate.yaml is empty/],
    ["words", /the file must be object/],
    ["clients: []\nissuers: []\n# A lone CR ends a comment.\rworkers: many\n", /:4: workers must/],
    ["clients: []\nrevocation_quota: 730000000000000019", /hopgate.yaml:2: 730000000000000019 is an integer beyond/],
    ["a: [", /hopgate.yaml:1/],
    ["clients: []\nclients: []", /hopgate.yaml:2: .*unique/],
  ]) {
    expect((await cli(["verify", service.configFile], { cwd: scratch({ "hopgate.yaml": text }) })).stderr).toMatch(
      cause,
    );
  }
});
