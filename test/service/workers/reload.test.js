import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { serve } from "../../kit/agents.js";
import { afterThisTest, startService } from "../../kit/lifecycle.js";
import { eventually, scratch, sleep, writeFiles } from "../../kit/machine.js";
import { client, hex, TOKENS } from "../../kit/service.js";
import { newIssuer, newKey } from "../../kit/tokens.js";

const [OLD, NEW] = ["old-token-0123456789", "new-token-0123456789"];
const ENFORCER = { roles: ["decide"], enforcer: true, acts_for: ["spiffe://acme.example/*"] };
const statusOf = async (service) => (await service.call("GET", "/v1/policy")).body.configuration;

/** Resolves once the edit is in force on every worker. */
async function edit(service, changes) {
  const { digest } = await statusOf(service);
  service.configure(changes);
  await eventually(async () => expect((await statusOf(service)).digest).not.toBe(digest));
}

test("a token is rotated through its file on every worker, and an upload that began with the old one is refused", async () => {
  const directory = scratch({ token: `${OLD}\n` });
  const service = await startService({ workers: 2 });
  await edit(service, {
    clients: [...service.config.clients, { id: "agent", token_file: join(directory, "token"), ...ENFORCER }],
  });
  const request = service.chain.grant(["crm.read"]).act();
  const statuses = async () =>
    (await Promise.all([OLD, OLD, NEW, NEW].map((token) => service.post(request, token)))).map(({ status }) => status);
  const body = JSON.stringify(request);
  const upload = connect(Number(new URL(service.url).port), "127.0.0.1");
  afterThisTest(() => upload.destroy());
  upload.write(
    `POST /v1/decide HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ${OLD}\r\ncontent-length: ${body.length}\r\n\r\n`,
  );
  expect(await statuses()).toEqual([200, 200, 401, 401]);
  writeFiles(directory, { token: `\ufeff${OLD}\r\n\r\n${NEW}\r\n` });
  await eventually(async () => expect(await statuses()).toEqual([200, 200, 200, 200]));
  const { digest } = await statusOf(service);
  writeFiles(directory, { token: NEW });
  await eventually(async () => expect((await statusOf(service)).digest).not.toBe(digest));
  expect(await statuses()).toEqual([401, 401, 200, 200]);
  upload.write(body);
  expect(String(await once(upload, "data"))).toMatch(/^HTTP\/1.1 401/);
});

test("nothing that was cached outlives its settings, and replay has those of each decision's time", async () => {
  const service = await startService({ zones: { internal: ["a.example"] } });
  const request = service.chain
    .grant(["net:egress:internal", "task:delegate"])
    .grant(["net:egress:a.example"])
    .act("net:egress", { resource: "a.example" });
  for (let n = 0; n < 3; n++) expect(await service.outcome(request)).toBe("allow");
  await edit(service, { zones: { internal: ["b.example"] } });
  expect(await service.outcome(request)).toContain("attenuation/not_narrower");
  await edit(service, { issuers: [{ iss: service.issuer.id, jwks: newKey().jwks }] });
  expect(await service.outcome(request)).toMatch(/^verification/);
  expect((await service.cli("audit", "replay", "--json")).json).toMatchObject({ replayed: 5, changed: [] });
  expect((await service.cli("audit", "verify")).status).toBe(0);
});

test("a bad edit is rejected whole, with its cause, until it is mended; SIGHUP stops nothing", async () => {
  const service = await startService({ workers: 2 });
  const good = service.config;
  const clients = [...good.clients, { id: "agent", token_sha256: [hex(OLD), hex(NEW)], ...ENFORCER }];
  const request = service.chain.grant(["crm.read"]).act();
  const faults = [
    [{ workers: 3, listen: "127.0.0.1:1" }, "a change of listen and workers needs a restart"],
    [{ store_id: "another" }, "store_id needs a restart"],
    [{ policy_dir: scratch({ "site/a.rego": "package" }) }, "a.rego"],
    [{ decision_log: { sink: { url: "http://127.0.0.1:9", headers_file: "headers" } } }, "headers"],
  ];
  for (const [change, cause] of faults) {
    service.config = good;
    service.configure({ clients, ...change });
    await eventually(async () => expect((await statusOf(service)).error.message).toContain(cause));
    expect([await service.metric("hopgate_config_rejected"), (await service.post(request, NEW)).status]).toEqual([
      1, 401,
    ]);
  }
  writeFiles(service.dir, { headers: "X-Key: k" });
  process.kill(-service.process.pid, "SIGHUP");
  await eventually(async () => expect(await service.metric("hopgate_config_rejected")).toBe(0));
  expect([await service.outcome(request, OLD), await service.outcome(request, NEW)]).toEqual(["allow", "allow"]);
  expect(await service.metric("hopgate_workers_replaced_total")).toBe(0);
});

test("a policy directory that is added is put in force, and then watched", async () => {
  const service = await startService();
  const rule = (code) => ({
    "site/a.rego": `package hopgate.site\ndeny contains {"code": "${code}", "message": "No"} if input.phase == "act"`,
  });
  const directory = scratch(rule("first"));
  const request = service.chain.grant(["crm.read"]).act();
  await edit(service, { policy_dir: directory });
  expect(await service.outcome(request)).toBe("site/first");
  writeFiles(directory, rule("second"));
  await eventually(async () => expect(await service.outcome(request)).toBe("site/second"));
});

test("a reload keeps the keys that it has while their host is down", async () => {
  const issuer = newIssuer();
  let isDown = false;
  const port = await serve(
    createServer((_, response) => response.writeHead(isDown ? 500 : 200).end(JSON.stringify(issuer.key.jwks))),
  );
  const service = await startService({ issuers: [{ iss: issuer.id, jwks_uri: `http://127.0.0.1:${port}` }] }, issuer);
  isDown = true;
  await edit(service, { revocation_quota: 5 });
  expect(await service.outcome(service.chain.grant(["crm.read"]).act())).toBe("allow");
});

test("a client past its rate gets 429, and neither another client nor an admin's revocation does", async () => {
  const service = await startService();
  await edit(service, {
    clients: [
      client("runtime", ENFORCER),
      client("admin", { ...ENFORCER, roles: ["decide", "admin"], max_requests_per_s: 2 }),
    ],
  });
  const request = service.chain.grant(["crm.read"]).act();
  const answers = await Promise.all(Array.from({ length: 20 }, () => service.post(request, TOKENS.admin)));
  const limited = answers.filter(({ status }) => status === 429);
  expect([limited.length > 10, limited.length < 19, limited[0].headers.get("retry-after")]).toEqual([true, true, "1"]);
  await service.revoke({ grantee: "spiffe://acme.example/leaked" });
  expect(await service.outcome(request)).toBe("allow");
  await sleep(600);
  expect(await service.outcome(request, TOKENS.admin)).toBe("allow");
});
