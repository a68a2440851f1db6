import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { parseScopes } from "../../../dist/core/grant/scope.js";
import { parseZones } from "../../../dist/core/grant/zone.js";
import { builtInBundle } from "../../../dist/core/policy/bundle.js";
import { Policy } from "../../../dist/core/policy/policy.js";
import { NO_SETTINGS } from "../../../dist/core/policy/settings.js";
import { entriesOf, isCandidateFor } from "../../../dist/service/state/revocation-entries.js";
import { startService } from "../../kit/lifecycle.js";
import { eventually } from "../../kit/machine.js";
import { fileOf } from "../../kit/mcp.js";
import { newDatabase, query } from "../../kit/postgres.js";
import { TOKENS } from "../../kit/service.js";

const policy = new Policy(builtInBundle(), {
  ...NO_SETTINGS,
  zones: parseZones({ internal: ["*.a.example", "10.0.0.0/8"] }),
});
const tokenWith = (scopes) => ({ iat: 100, scopes: parseScopes(scopes, "intersect-v1") });
const isHit = (token, revocations) =>
  policy.judgeFreshness({ revocations: [{ hop: 0, token, entries: entriesOf(revocations, "intersect-v1") }] }).length >
  0;

test("no revocation that the gate would take is left out by its scope", () => {
  const SCOPES =
    `crm.* crm.read crm.read.all crm.read.* crmx.read Read task:delegate fs:read:* fs:read:/ fs:read:/a fs:read:/a/b fs:read:/ab
    fs:write:/a fs:write:* net:egress:* net:egress:*.example net:egress:*.a.example net:egress:b.a.example net:egress:internal
    net:egress:10.0.0.1 net:listen:*`.split(/\s+/);
  const outcomes = new Set();
  fc.assert(
    fc.property(fc.subarray(SCOPES, { minLength: 1, maxLength: 2 }), fc.constantFrom(...SCOPES), (held, scope) => {
      const [token, revocation] = [tokenWith(held), { id: "r", epoch: 0, scope }];
      outcomes.add(`${isHit(token, [revocation])} ${isCandidateFor(token)(revocation)}`);
    }),
    { seed: 16, numRuns: 3000 },
  );
  expect([...outcomes].sort()).toEqual(["false false", "false true", "true true"]);
});

test("past the limit, revocations hit more and never less", () => {
  const hosts = (count, rest) =>
    Array.from({ length: count }, (_, n) => ({
      id: `r${n}`,
      epoch: n / 1000,
      scope: `net:egress:h${n}.example`,
      ...rest,
    }));
  expect(entriesOf(hosts(1000), "intersect-v1")).toHaveLength(257);
  expect(isHit(tokenWith(["net:egress:h0.example"]), hosts(1000))).toBe(true);
  expect([256, 257].map((count) => isHit(tokenWith(["net:egress:other.example"]), hosts(count)))).toEqual([
    false,
    true,
  ]);
  expect(isHit(tokenWith(["net:egress:h0.example"]), hosts(1000, { allow_reissue: true }))).toBe(false);
});

test("they are paged and searched, and a reconnection reads only what is new", async () => {
  const store = await newDatabase();
  const service = await startService({ store });
  await query(
    store,
    `INSERT INTO hopgate_revocations SELECT 'r' || n, n, 'admin',
      json_build_object('id', 'r' || n, 'epoch', 0, 'client', 'admin', 'grantee', 'Agent-' || n) FROM generate_series(1, 10500) AS n;
    UPDATE hopgate_meta SET revocations_version = 10500`,
  );
  const list = async (search) => (await service.call("GET", `/v1/revocations?${search}`)).body;
  await eventually(async () => expect((await list("")).total).toBe(10_500));
  expect((await list("")).revocations).toHaveLength(1000);
  const { revocations, next } = await list("q=agent-777&limit=10");
  await service.call("DELETE", "/v1/revocations/r7770");
  expect([revocations[0].id, revocations[9].id]).toEqual(["r7770", "r7779"]);
  expect(await list(`q=agent-777&cursor=${next}`)).toEqual({
    total: 10_499,
    revocations: [expect.objectContaining({ id: "r777" })],
  });
  const all = await service.cli(
    "revoke",
    "--list",
    "--json",
    "--url",
    service.url,
    "--token-file",
    fileOf(TOKENS.admin),
  );
  expect([all.json.revocations.length, all.json.revocations[0].id]).toEqual([10_499, "r1"]);

  // A row that could not be read again shows whether it is.
  await query(store, "UPDATE hopgate_revocations SET body = '{' WHERE id = 'r1'");
  await query(
    store,
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'hopgate' AND datname = current_database()",
  );
  await eventually(() => expect(service.logged.map(({ msg }) => msg)).toContain("the store is back"));
  expect((await list("")).total).toBe(10_499);
});
