// Whatever is in a file, reading it gives a value or an error for its author, and never a crash.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { stringify } from "yaml";
import { readServiceAccess } from "../../dist/cli/service-access.js";
import { readHeadersFile } from "../../dist/core/base/headers-file.js";
import { parseStrictJson } from "../../dist/core/base/strict-json.js";
import { builtInBundle } from "../../dist/core/policy/bundle.js";
import { loadToolMap } from "../../dist/sdk/mcp/tool-map.js";
import { loadConfig } from "../../dist/service/config/load.js";
import { formatBundle, parseBundle } from "../../dist/service/rules/bundle-file.js";
import { loadData } from "../../dist/service/rules/data.js";
import { loadSidecarConfig } from "../../dist/sidecar/setup/config.js";
import { Owners } from "../../dist/sidecar/tasks/owners.js";
import { scratch } from "../kit/machine.js";
import { damageTo, mutationsOf } from "../kit/mutations.js";
import { Service } from "../kit/service.js";
import { newIssuer, newKey } from "../kit/tokens.js";

const RUNS = { seed: 2027, numRuns: Number(process.env.FUZZ_RUNS ?? 200) };
const issuer = newIssuer();
const directory = scratch({ token: "a-token-0123456789", "key.json": issuer.key.privateJwk, headers: "A: b" });
const file = join(directory, "file");
const constraints = [{ key: "to", email_domain: ["acme.example"], scope: "mail.send", at: "/to/*" }];

const TOOLS = {
  version: 1,
  tools: {
    move: {
      scope: "a.b",
      omit: ["body"],
      resources: { from: ["fs:read", "fs:write"], to: { scope: "fs:write", as: "entry" } },
    },
  },
  methods: { "resources/read": "docs.read" },
};
const SIDECAR = {
  service: { url: "http://127.0.0.1:8181", token_file: "token" },
  agent: { id: "a", key_file: "key.json", url: "http://127.0.0.1:9000" },
  outbound: "127.0.0.1:4101",
  public_url: "https://a.example",
  narrow: { scopes: ["mail.send"], constraints },
  webhook_hosts: ["a.example"],
  peers: { b: { url: "http://127.0.0.1:4200", to: "b", scopes: ["mail.send"], constraints, headers_file: "headers" } },
  mcp: { files: { command: ["server"], tools: "filesystem" } },
};
const { config: CONFIG } = new Service(
  {
    clients: [
      { id: "a", token_file: "token", roles: ["approver"], approves_for: ["acct:*"], observe_until: "2027-03-01" },
    ],
    agents: [{ id: "a", jwks: newKey().jwks }],
    approvals: { ttl_s: 60, notify_url: "https://a.example" },
    decision_log: { mask: ["iban"], sink: { url: "https://a.example", headers_file: "headers" } },
    login: {
      issuer: issuer.id,
      key_file: "key.json",
      providers: [{ iss: "https://idp.example", audience: ["app"], principal: "acct:${email}", claims: ["groups"] }],
      grants: [{ when: { groups: "a" }, to: ["a"], scopes: ["mail.send"], constraints, ctx: { tenant: "${org}" } }],
    },
  },
  issuer,
);
const DATA = { agents: { a: { teams: ["x", 1.5, null] } }, frozen: true };

const inFile = (read) => (text) => (writeFileSync(file, text), read(file));
const asYaml = (value) => [
  stringify(value),
  fc.oneof(
    mutationsOf(value).map((each) => stringify(each)),
    damageTo(stringify(value)),
  ),
];
const asText = (text) => [text, damageTo(text)];
const bundle = await formatBundle(builtInBundle());

test.each([
  ["a tool map", inFile(loadToolMap), ...asYaml(TOOLS)],
  ["the sidecar's configuration", inFile(loadSidecarConfig), ...asYaml(SIDECAR)],
  ["the service's configuration", inFile(loadConfig), ...asYaml(CONFIG)],
  ["the same, as a command reads it", inFile(readServiceAccess), ...asYaml(CONFIG)],
  ["data in YAML", (text) => loadData(new Map([["data.yaml", text]])), ...asYaml(DATA)],
  ["data in JSON", (text) => loadData(new Map([["data.json", text]])), ...asText(JSON.stringify(DATA))],
  ["a bundle", (text) => parseBundle("bundle", text, undefined), ...asText(bundle)],
  ["headers", inFile(readHeadersFile), ...asText("Authorization: Bearer a\r\nX-Tenant: acme\n")],
  [
    "owners",
    inFile((path) => new Owners(path)),
    ...asText('{"hopgate_sidecar_owners":1}\n["task a","b"]\n["context c","b","d"]'),
  ],
])("%s", async (_, read, sound, damaged) => {
  await read(sound);
  const errorOf = (text) =>
    Promise.resolve(text)
      .then(read)
      .then(
        () => "InputError",
        (error) => (error.name === "InputError" ? error.name : error.stack),
      );
  await fc.assert(
    fc.asyncProperty(damaged, async (text) => expect(await errorOf(text)).toBe("InputError")),
    RUNS,
  );
});

test("a list or a map is not read as a key", () => {
  expect(() => loadData(new Map([["data.yaml", "a: 1\n[b, c]: 2"]]))).toThrow(
    "data.yaml:2: a key cannot be a list or a map",
  );
});

test("JSON with a member twice is refused, wherever it is and however it is spelt", () => {
  const name = fc.string({ unit: fc.constantFrom(...'a:" \\'), maxLength: 3 });
  const gap = fc.constantFrom("", " ", "\n", "\t");
  fc.assert(
    fc.property(name, fc.jsonValue({ maxDepth: 2 }), gap, fc.nat(3), (twice, value, space, depth) => {
      const escaped = [...twice].map((letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
      const members = `{${JSON.stringify(twice)}${space}:${JSON.stringify(value)},"${escaped}":"x\\":"}`;
      const text = '[{"k":'.repeat(depth) + members + "}]".repeat(depth);
      expect(() => parseStrictJson("It", text)).toThrow(/can be read in two ways/);
    }),
    RUNS,
  );
});
