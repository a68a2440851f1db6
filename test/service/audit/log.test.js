import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { startService } from "../../kit/lifecycle.js";
import { cli, eventually, ROOT, scratch, writeFiles } from "../../kit/machine.js";
import { Service, TOKENS } from "../../kit/service.js";
import { Chain, newAgent, newIssuer, sha256, signJws } from "../../kit/tokens.js";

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
      /record was altered/,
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
    [
      "the last records rewritten, with their checkpoint taken away",
      (files, edit) =>
        edit(files.at(-1), (lines) => rechain(lines.slice(0, -1).map((line) => line.replace("täsk-49", "täsk-94")))),
      /are unsigned/,
    ],
    [
      "a member added to the last checkpoint",
      (files, edit) =>
        edit(files.at(-1), (lines) => rechain(lines.with(-1, lines.at(-1).replace(',"jws"', ',"allow":true,"jws"')))),
      /checkpoint was altered/,
    ],
    [
      "a note of an archive that the key did not sign",
      ([first]) =>
        writeFileSync(
          join(first, "../archived.jws"),
          signJws({ typ: "hopgate-archive+jwt" }, { kept_from: { 0: 9 } }, newAgent().key),
        ),
      /archived.jws is not signed/,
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

  test("every --state-dir is checked, whichever comes first", async () => {
    const bad = damaged(([first]) => rmSync(first));
    const sound = damaged(() => undefined);
    const reports = [
      await verify(bad, "--state-dir", sound),
      await verify(sound, "--state-dir", bad),
      await verify(sound, "--state-dir", service.stateDir),
    ];
    expect(reports.map(({ status }) => status)).toEqual([1, 1, 0]);
    expect([reports[0].json.problems[0].startsWith(bad), reports[2].json.decisions]).toEqual([true, 100]);
  });

  test("old files are archived, and then the archive and the rest verify, search and replay, apart and together", async () => {
    const [stateDir, archive] = [damaged(([first]) => utimesSync(first, 0, 0)), join(scratch(), "2027")];
    const copy = new Service({ state_dir: stateDir });
    const kept = join(scratch({ kept: (await service.cli("audit", "checkpoint")).stdout }), "kept");
    const move = (before, to = archive) => copy.cli("audit", "archive", "--before", before, "--to", to, "--json");
    expect((await move("2000-01-01")).json.archived).toHaveLength(1);
    expect((await move("2999-01-01", stateDir)).status).toBe(2);
    expect((await move("2999-01-01")).json.archived).toHaveLength(service.logFiles().length - 2);

    const [rest, old] = [(await verify(stateDir)).json, (await verify(archive)).json];
    expect([rest.valid, rest.files, old.valid, rest.decisions + old.decisions]).toEqual([true, 1, true, 50]);
    expect((await verify(archive, "--state-dir", stateDir, "--checkpoint", kept)).status).toBe(0);
    const both = ["--state-dir", archive, "--state-dir", stateDir, "--json"];
    expect((await copy.cli("audit", "replay", ...both)).json.replayed).toBe(50);
    const first = (await copy.cli("audit", "search", "--limit", "30", ...both)).json;
    const second = (await copy.cli("audit", "search", "--cursor", first.next, ...both)).json;
    expect([...first.decisions, ...second.decisions].map(({ task }) => task.id).reverse()).toEqual(
      Array.from({ length: 50 }, (_, n) => `täsk-${n}`),
    );

    rmSync(join(archive, "decisions", basename(service.logFiles()[0])));
    expect((await verify(archive)).json.problems).toEqual([expect.stringMatching(/was removed/)]);
  });

  test("a log that does not verify is not archived", async () => {
    const copy = new Service({ state_dir: damaged(([first]) => rmSync(first)) });
    expect(await copy.cli("audit", "archive", "--before", "2999-01-01", "--to", scratch())).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/does not verify/),
    });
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

describe("records that no checkpoint signs", () => {
  /** Runs a service once more on a log whose last batch has lost its last `bytes`, or its whole checkpoint. */
  async function restartedWithout(bytes) {
    const service = await startService();
    await service.decide(service.chain.grant(["crm.read"]).act());
    await service.stop();
    const [file] = service.logFiles();
    const text = readFileSync(file, "utf8");
    writeFileSync(file, text.slice(0, bytes ? -bytes : text.lastIndexOf('{"type":"checkpoint"')));
    const before = (await verify(service.stateDir)).json;
    await service.start();
    await service.stop();
    return [before, (await verify(service.stateDir)).json];
  }

  test("are never signed by a restart", async () => {
    const unsigned = { valid: false, unsealed: 2, problems: [expect.stringMatching(/are unsigned/)] };
    expect(await restartedWithout()).toMatchObject([unsigned, unsigned]);
  });

  test("are set aside if they are a batch that a crash cut short", async () => {
    expect(await restartedWithout(100)).toMatchObject([
      { valid: false },
      { valid: true, decisions: 0, set_aside: [expect.stringMatching(/jsonl.unsigned$/)] },
    ]);
  });
});

test("the loss of every file of the last worker shows", async () => {
  const service = await startService({ workers: 2 });
  await service.stop();
  rmSync(service.logFiles()[1]);
  expect((await verify(service.stateDir)).json.problems).toEqual(["every file of worker 1 was removed"]);
});

test("revocations, lifts, and changes of policy and configuration are signed records", async () => {
  const policy = scratch();
  const service = await startService({ policy_dir: policy });
  const { id } = await service.revoke({ issuer: service.issuer.id, grantee: "a" }, TOKENS.runtime);
  await service.call("DELETE", `/v1/revocations/${id}`);
  writeFiles(policy, { "site/no.rego": 'package hopgate.site\n\ndeny contains "No" if input.phase == "send"\n' });
  await eventually(() => expect(textOf(service)).toContain("site/no.rego"));
  await service.stop();
  service.configure({ revocation_quota: 1 });
  await service.start();
  await service.stop("SIGKILL");
  const records = textOf(service)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const ofType = (wanted) => records.filter(({ type }) => type === wanted);
  expect([...ofType("revocation"), ...ofType("lift")]).toMatchObject([
    { client: "runtime", revocation: { id, grantee: "a" } },
    { client: "admin", id },
  ]);
  expect(ofType("policy").map(({ site_files: files }) => files)).toEqual([[], ["site/no.rego"], ["site/no.rego"]]);
  expect(new Set(ofType("configuration").map(({ digest }) => digest)).size).toBe(2);
  expect((await verify(service.stateDir)).status).toBe(0);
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

test("a log in version 1 of the format, verifies and replays before any service has opened it", async () => {
  const stateDir = join(ROOT, "test/frozen/version-1/embedded/state");
  expect((await verify(stateDir)).json).toMatchObject({ valid: true, decisions: 2 });
  expect((await new Service().cli("audit", "replay", "--state-dir", stateDir, "--json")).json).toMatchObject({
    replayed: 2,
    changed: [],
  });
});
