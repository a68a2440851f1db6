import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { startService } from "../kit/lifecycle.js";
import { cli, eventually, ROOT, scratch } from "../kit/machine.js";
import { Service, TOKENS } from "../kit/service.js";
import { Chain, newAgent, newIssuer, sha256 } from "../kit/tokens.js";

const verify = async (stateDir, ...args) => cli(["audit", "verify", "--state-dir", stateDir, "--json", ...args]);
const textOf = (service) =>
  service
    .logFiles()
    .map((path) => readFileSync(path, "utf8"))
    .join("");

describe("a log of several files", () => {
  const service = new Service({ decision_log: { max_file_mb: 0.02 } });
  const chain = service.chain.grant(["crm.*", "task:delegate"]).grant(["crm.read"]);
  beforeAll(async () => {
    await service.start();
    for (let n = 0; n < 50; n++)
      await service.decide(chain.act(n % 5 ? "crm.read" : "crm.export", { id: `täsk-${n}` }));
    await service.stop();
  });

  /** Damages a copy. `change` gets the copy's files, and a function that edits one's lines. */
  function damaged(change) {
    const stateDir = scratch();
    cpSync(service.stateDir, stateDir, { recursive: true });
    const files = readdirSync(join(stateDir, "decisions"))
      .sort()
      .map((name) => join(stateDir, "decisions", name));
    change(files, (path, edit) =>
      writeFileSync(
        path,
        edit(readFileSync(path, "utf8").split("\n").slice(0, -1))
          .map((line) => `${line}\n`)
          .join(""),
      ),
    );
    return stateDir;
  }

  /** What someone who knows the format, but has not the key, can do. */
  function rechain(lines) {
    let hash = JSON.parse(lines[0]).previous?.hash ?? "";
    return lines
      .map((line) => line.replace(/,"hash":"[\w-]{43}"\}$/, ""))
      .map((body) => `${body},"hash":"${(hash = sha256(hash + body))}"}`);
  }

  test("verifies from its files and public key alone, and has each token once a file", async () => {
    const { status, json } = await verify(damaged(([first]) => rmSync(join(first, "../../log-key.json"))));
    expect([status, json.decisions, json.unsealed, json.issuer_keys]).toEqual([
      0,
      50,
      0,
      [{ iss: service.issuer.id, thumbprint: service.issuer.key.jkt, configured: false }],
    ]);
    expect(json.files).toBeGreaterThan(2);
    expect(readFileSync(service.logFiles()[0], "utf8").split(chain.tokens[0])).toHaveLength(2);
  });

  test.each([
    [
      "a changed record",
      ([first], edit) => edit(first, (lines) => lines.map((line) => line.replace("crm.export", "crm.browse"))),
      /record was changed/,
    ],
    ["a removed record", ([first], edit) => edit(first, (lines) => lines.toSpliced(6, 1)), /:7: a record/],
    [
      "two records swapped",
      ([first], edit) => edit(first, (lines) => lines.with(6, lines[7]).with(7, lines[6])),
      /:7: a record/,
    ],
    [
      "a change with the hashes made again",
      (files, edit) =>
        edit(files.at(-2), (lines) =>
          rechain(lines.map((line) => line.replace('"runtime","phase"', '"gateway","phase"'))),
        ),
      /checkpoint does not sign/,
    ],
    [
      "a token's signature swapped, with the hashes made again",
      ([first], edit) =>
        edit(first, (lines) =>
          rechain(lines.map((line) => line.replace(chain.tokens[1].slice(-20, -10), "A".repeat(10)))),
        ),
      /signature does not verify/,
    ],
    ["a file cut short", ([first], edit) => edit(first, (lines) => lines.slice(0, -3)), /cut short/],
    ["a file emptied", ([first]) => writeFileSync(first, ""), /cut short/],
    ["the first file removed", ([first]) => rmSync(first), /was removed/],
    ["a middle file removed", ([, second]) => rmSync(second), /was removed/],
    ["every file removed", (files) => files.forEach((path) => rmSync(path)), /no log file/],
    ["CRLF", ([first], edit) => edit(first, (lines) => lines.map((line) => `${line}\r`)), /copy a log as binary/],
  ])("%s shows", async (_, change, problem) => {
    const { status, json } = await verify(damaged(change));
    expect([status, json.valid, json.problems[0]]).toEqual([1, false, expect.stringMatching(problem)]);
  });

  test("another key than the log's does not verify it", async () => {
    expect(
      (await verify(service.stateDir, "--key", join(scratch({ key: newAgent().key.jwk }), "key"))).json.problems[0],
    ).toMatch(/not signed with the log's key/);
  });

  test("a cut at the very end shows against a checkpoint kept elsewhere, whether saved or from the service's own log", async () => {
    const kept = scratch({
      saved: (await service.cli("audit", "checkpoint")).stdout,
      logged: service.logged.map((line) => JSON.stringify(line)).join("\n"),
    });
    const cut = damaged((files) => rmSync(files.at(-1)));
    const statuses = [
      await verify(cut),
      await verify(service.stateDir, "--checkpoint", join(kept, "saved")),
      await verify(cut, "--checkpoint", join(kept, "saved")),
      await verify(cut, "--checkpoint", join(kept, "logged")),
    ];
    expect(statuses.map(({ status }) => status)).toEqual([0, 0, 1, 1]);
  });
});

test("a torn line after a crash is not tampering, and the log goes on after it", async () => {
  const service = await startService();
  const request = service.chain.grant(["crm.read"]).act();
  const { decision_id: id } = await service.decide(request);
  await service.stop("SIGKILL");
  const [first] = service.logFiles();
  appendFileSync(first, '{"type":"decision","decision_id":"0-0');
  expect((await verify(service.stateDir)).json).toMatchObject({ valid: true, decisions: 1, torn: [basename(first)] });
  await service.start();
  await service.decide(request);
  expect((await service.call("GET", `/v1/decisions/${id}`)).body.allow).toBe(true);
  await service.stop();
  expect((await verify(service.stateDir)).json).toMatchObject({ valid: true, decisions: 2, unsealed: 0 });
});

test("nothing is deleted without a retention; with one, what remains verifies, and a further loss still shows", async () => {
  const service = await startService();
  const restart = async () => {
    await service.decide(service.chain.grant(["crm.read"]).act());
    await service.stop();
    await service.start();
  };
  await restart();
  utimesSync(service.logFiles()[0], 0, 0);
  await restart();
  expect(service.logFiles()).toHaveLength(3);
  service.configure({ decision_log: { retention_days: 30 } });
  await restart();
  await service.stop();
  expect((await verify(service.stateDir)).json).toMatchObject({ valid: true, decisions: 2, files: 3 });
  rmSync(service.logFiles()[0]);
  expect((await verify(service.stateDir)).json.valid).toBe(false);
});

test("a log file that is deleted under the service is noticed, and another is begun", async () => {
  const service = await startService();
  rmSync(service.logFiles()[0]);
  await eventually(() => expect(service.logFiles()).toHaveLength(1));
  expect((await verify(service.stateDir)).json.problems).toEqual([expect.stringMatching(/was removed/)]);
});

test("the log holds no client token, no proof and no token that its bearer could use", async () => {
  const [own, legacy] = [newIssuer(), newIssuer("legacy")];
  const limits = { principals: ["*"], scopes: ["crm.*"] };
  const service = await startService(
    {
      issuers: [
        { iss: own.id, jwks: own.key.jwks, ...limits },
        { iss: legacy.id, profile: "adc-01", jwks: legacy.key.jwks, ...limits },
      ],
    },
    own,
  );
  const [chain, to] = [service.chain.grant(["crm.read"]), newAgent()];
  const bearer = new Chain(legacy).grant(["crm.read"], { to, claims: { sub: to.id } });
  const proof = chain.proof(chain.holder.key);
  const requests = [
    chain.act("crm.read", { proof }),
    bearer.act(),
    { ...bearer.act(), chain: [...bearer.tokens, "a-pasted-api-key"] },
  ];
  expect(await Promise.all(requests.map((request) => service.outcome(request)))).toEqual([
    "allow",
    "allow",
    "verification/malformed",
  ]);
  await service.stop();
  for (const secret of [TOKENS.runtime, proof.jwt.split(".")[2], bearer.tokens[0].split(".")[2], "a-pasted-api-key"])
    expect(textOf(service)).not.toContain(secret);
  expect((await verify(service.stateDir)).json).toMatchObject({ valid: true, decisions: 3, unchecked_tokens: 1 });
});

test("a log in version 1 of the format, as first written, still verifies and replays", async () => {
  const stateDir = join(ROOT, "test/audit/version-1");
  expect((await verify(stateDir)).json).toMatchObject({ valid: true, decisions: 4 });
  expect((await new Service().cli("audit", "replay", "--state-dir", stateDir, "--json")).json).toMatchObject({
    replayed: 4,
    changed: [],
  });
});
