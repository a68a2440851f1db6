import { readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "@jest/globals";
import { serviceForAll, startService } from "../../kit/lifecycle.js";
import { scratch } from "../../kit/machine.js";
import { client } from "../../kit/service.js";
import { now } from "../../kit/tokens.js";

test("a replay goes by the logged facts, whatever has changed since, and groups what another policy would flip", async () => {
  const data = scratch({ "reports/a": "", secret: "" });
  symlinkSync("../secret", `${data}/reports/link`);
  const service = await startService({
    filesystem_roots: [data],
    clients: [
      client("runtime", { enforcer: true, acts_for: ["*"], narrow: { scopes: ["crm.*", "fs:read:*"] } }),
      client("admin", { roles: ["admin"] }),
    ],
  });
  const chain = service.chain.grant(["crm.*", "mail.send", `fs:read:${data}/reports`], {
    constraints: [{ key: "max_calls", max_lifetime: 3 }],
  });
  const proven = chain.act("crm.read", { proof: chain.proof(chain.holder.key) });
  const read = (name) => chain.act("fs:read", { resource: `${data}/reports/${name}` });
  const ids = [];
  for (const request of [
    proven,
    proven,
    read("a"),
    read("link"),
    chain.act("mail.send"),
    chain.act("crm.export"),
    chain.act("crm.export"),
    { ...proven, chain: ["x"] },
    chain.request("send", [], { target: { url: "https://a.example" } }),
  ]) {
    ids.push((await service.decide(request)).decision_id);
  }
  await service.revoke({ grantee: chain.holder.id });
  await service.decide(chain.act());
  await service.stop();
  rmSync(data, { recursive: true });
  rmSync(`${service.stateDir}/store.db`);
  service.configure({ clients: [], local_agents: [] });
  expect(await service.cli("audit", "replay", "--json")).toMatchObject({
    status: 0,
    json: { replayed: 10, changed: [] },
  });

  const edit = scratch({
    "site/freeze.rego":
      'package hopgate.site\n\ndeny contains {"code": "frozen", "message": "Frozen"} if input.task.actions[_].scope == "crm.export"\n',
  });
  const { status, json } = await service.cli("audit", "replay", "--policy-dir", edit, "--json");
  expect([status, json.changed.map(({ decision_id: id, was, now: would }) => [id, was, would])]).toEqual([
    1,
    [
      [ids[5], true, false],
      [ids[6], false, false],
    ],
  ]);
  expect(json.rules).toEqual([
    { rule: "site/frozen", effect: "added", decisions: 2, flips: 1, examples: [ids[5], ids[6]] },
  ]);
});

describe("searching", () => {
  const service = serviceForAll({ workers: 2, decision_log: { max_file_mb: 0.05 } });
  const search = async (query) => (await service.call("GET", `/v1/decisions?${new URLSearchParams(query)}`)).body;

  test("pages go through every worker's files, newest first, with no gap or repeat, while decisions are added", async () => {
    const chain = service.chain.grant(["crm.read"], { claims: { sub: "paged" } });
    const ids = [];
    // Some records are larger than a block of the reader.
    for (let n = 0; n < 60; n++)
      ids.push(
        (await service.decide(chain.act("crm.read", { args: { pad: "x".repeat(n % 20 ? 0 : 600_000) } }))).decision_id,
      );
    const seen = [];
    for (
      let page = await search({ principal: "paged", limit: 7 });
      ;
      page = await search({ principal: "paged", limit: 7, cursor: page.next })
    ) {
      seen.push(...page.decisions);
      await service.decide(chain.act());
      if (!page.next) break;
    }
    expect(seen.map(({ decision_id: id }) => id).sort()).toEqual(ids.sort());
    expect(seen.map(({ time }) => time)).toEqual(seen.map(({ time }) => time).sort((a, b) => b - a));
  });

  test("each filter matches its own member and nothing that merely reads like it", async () => {
    const chain = service.chain
      .grant(["crm.read", "task:delegate"], { claims: { sub: 'acct:"zoë"' } })
      .grant(["crm.read"]);
    const { decision_id: id } = await service.decide(chain.act("crm.export", { id: "report-7" }));
    await service.decide(
      service.chain.grant(["crm.read"]).act("crm.read", {
        args: { a: "report-7", b: chain.sender.id, c: "scope_not_granted", d: 'acct:"zoë"', allow: false },
      }),
    );
    for (const query of [
      { task: "report-7" },
      { agent: chain.sender.id },
      { code: "scope_not_granted" },
      { principal: 'acct:"zoë"' },
      { decision: "deny", since: now() - 60 },
    ]) {
      expect((await search(query)).decisions.map((found) => found.decision_id)).toEqual([id]);
    }
    expect([await search({ since: "2999-01-01" }), await search({ until: "2001-01-01T00:00:00Z" })]).toEqual([
      { decisions: [] },
      { decisions: [] },
    ]);
    expect((await service.cli("audit", "search", "--task", "report-7")).stdout).toMatch(
      new RegExp(`^${id} .* DENY +act .*crm.export  scope_not_granted\n$`),
    );
  });

  test("audit show draws the chain, and an agent's text cannot drive the terminal", async () => {
    const chain = service.chain
      .grant(["crm.read", "task:delegate"])
      .grant(["crm.*"], { to: { ...service.issuer, id: "evil\u001b[2J\nALLOW" } });
    const { decision_id: id } = await service.decide(chain.request("send", []));
    const { stdout } = await service.cli("audit", "show", id);
    expect(stdout).toContain("└─ evil\\u001b[2J\\u000aALLOW  ✗");
    expect(stdout).toMatch(/attenuation\/not_narrower \(hop 1\)/);
    expect(
      (await service.call("GET", `/v1/decisions/${id}`)).body.hops.map(({ scopes, signed_by: by }) => [scopes, by]),
    ).toEqual([
      [["crm.read", "task:delegate"], "issuer"],
      [["crm.*"], "holder"],
    ]);
    expect((await service.cli("audit", "show", `${id.slice(0, -8)}00000001`)).status).toBe(1);
  });
});

test("audit hop needs both logs to pass, and shows a missing, changed or forged side", async () => {
  const sender = await startService();
  const receiver = await startService({}, sender.issuer);
  const parent = sender.chain.grant(["crm.*", "task:delegate"]);
  const hop = async (received) => {
    const chain = parent.grant(["crm.*"]);
    const { decision_id: id } = await sender.decide(chain.request("send", [{ scope: "crm.read" }]));
    if (received)
      await receiver.decide(chain.request("receive", [{ scope: received }], { proof: chain.proof(parent.holder.key) }));
    return id;
  };
  const [sound, altered, lost] = [await hop("crm.read"), await hop("crm.export"), await hop()];
  await Promise.all([sender.stop(), receiver.stop()]);
  const both = ["--sender", sender.stateDir, "--receiver", receiver.stateDir];
  const audit = (id, logs) =>
    sender
      .cli("audit", "hop", id, "--json", ...logs)
      .then(({ status, json }) => [status, json.result, json.checks.map((check) => check.status).join(" ")]);
  expect(
    await Promise.all([audit(sound, both), audit(sound, both.slice(0, 2)), audit(altered, both), audit(lost, both)]),
  ).toEqual([
    [0, "pass", "pass pass pass pass"],
    [1, "incomplete", "pass pass not_checked not_checked"],
    [1, "fail", "pass pass pass fail"],
    [1, "fail", "pass pass fail not_checked"],
  ]);
  const [file] = receiver.logFiles();
  writeFileSync(file, readFileSync(file, "utf8").replaceAll("crm.export", "crm.read"));
  expect(await audit(altered, both)).toEqual([1, "fail", "pass pass fail pass"]);
});
