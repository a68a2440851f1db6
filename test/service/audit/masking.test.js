// What a record leaves out, and what replay then says of it.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { fitRecord } from "../../../dist/service/audit/fit.js";
import { ValueMasker } from "../../../dist/service/audit/mask-values.js";
import { SecretNames } from "../../../dist/service/audit/secret-names.js";
import { serviceForAll, startService } from "../../kit/lifecycle.js";
import { scratch } from "../../kit/machine.js";
import { assertMatches } from "../../kit/openapi.js";

const masked = (value) => new ValueMasker(new SecretNames(["ssn", "card_number"])).value(value);
const site = (...bodies) =>
  scratch({
    "site/rules.rego": `package hopgate.site\n\n${bodies.map(([code, body, message = '"No"']) => `deny contains {"code": "${code}", "message": ${message}} if {\n\t${body}\n}\n`).join("\n")}`,
  });

test.each(
  "password dbPassword PASSWD1 client_secret accesstoken refresh-token X-API-Key apiKey Proxy-Authorization Set-Cookie aws_secret_access_key privateKey credentials auth pwd PIN tokens payeeSSN cardnumber CardNumber".split(
    " ",
  ),
)("%s is masked", (name) => {
  expect(masked({ a: [{ [name]: "x", rows: 1 }], [name]: { inner: 1 } })).toEqual({
    a: [{ [name]: "[masked]", rows: 1 }],
    [name]: "[masked]",
  });
});

test("counts, flags and names that only look alike are not", () => {
  const args = {
    max_tokens: 9,
    maxOutputTokens: "9",
    token_count: 9,
    has_password: true,
    author: "a",
    secretary: "b",
    tokenizer: "c",
    passenger: "d",
    key: "e",
    className: "f",
    to: "g@h.example",
    q: "a=b",
  };
  expect(masked(args)).toBe(args);
});

test.each([
  ["https://u:S@a.example/x?to=b@c.example", "https://*@a.example/x?to=b@c.example"],
  ["see redis://:S@S@db:6379 and https://S@a.example", "see redis://*@db:6379 and https://*@a.example"],
  ["postgres://app:S/S#S@db/orders", "postgres://*@db/orders"],
  ["https://a.example:8080/u/@b?page=2&max_tokens=5&zip_code=9", undefined],
  [
    "https://a.example/?page=2&access_token=S&key=S#id_token=S",
    "https://a.example/?page=2&access_token=*&key=*#id_token=*",
  ],
  [
    "https://a.example/?api%5Fkey=S&X-Amz-Signature=S&user[password]=S",
    "https://a.example/?api%5Fkey=*&X-Amz-Signature=*&user[password]=*",
  ],
  [
    "https://a.example/?next=https%3A%2F%2Fu%3AS%40b%2F%3Ftoken%3DS&x=1",
    "https://a.example/?next=https%3A%2F%2F*%40b%2F%3Ftoken%3D*&x=1",
  ],
  ["host=db password='S S' user=app", "host=db password='*' user=app"],
  ['{"user":"a","password": "S\\"S","max_tokens":5}', '{"user":"a","password": "*","max_tokens":5}'],
  ["curl -H 'Authorization: Bearer SSSSSSSSS' a.example", "curl -H 'Authorization: Bearer *' a.example"],
])("in %s", (text, expected = text) => expect(masked(text)).toBe(expected.replaceAll("*", "[masked]")));

test("a header is masked as a pair and as a name with a value", () => {
  expect(masked([["Cookie", "S"], ["Accept", "a"], { name: "X-Api-Key", value: "S" }])).toEqual([
    ["Cookie", "[masked]"],
    ["Accept", "a"],
    { name: "X-Api-Key", value: "[masked]" },
  ]);
});

describe("a service", () => {
  const data = scratch({ "SECRETdir/a": "" });
  const service = serviceForAll({
    filesystem_roots: [data],
    policy_dir: site([
      "echo",
      "args := input.task.actions[_].args\n\targs.echo",
      'sprintf("%s and %s", [args.pin, json.marshal(args)])',
    ]),
  });
  const scopes = ["crm.*", "net:egress:*.example", `fs:read:${data}`];
  const long = `${"a".repeat(170)}?token=${"SECRET".repeat(60)}`;

  test.each([
    ["a refused URL", { scope: "net:egress", resource: "https://app:SECRET@a.example/" }],
    [
      "a refused host",
      { scope: "net:egress", resource: "app:SECRET@a.example", args: { url: "app:SECRET@a.example" } },
    ],
    [
      "a refused host in a list",
      { scope: "net:egress", resource: "app:SECRET@a.example", args: { urls: ["app:SECRET@a.example"] } },
    ],
    ["a URL that is quoted in part", { scope: "net:egress", resource: `s3://${long}` }],
    ["a value that breaks a bound", { scope: "crm.read", args: { api_key: 'SECRET"<\n>SECRET' } }],
    ["a long one", { scope: "crm.read", args: { api_key: { list: ["SECRET".repeat(200)] } } }],
    ["what a site rule repeats", { scope: "crm.read", args: { echo: true, api_key: "test-SECRET", pin: "SEC" } }],
    ["a variable in a host", { scope: "net:egress", resource: "${session_token}.invalid" }],
    ["a variable in a path", { scope: "fs:read", resource: `${data}/\${session_token}/*` }],
  ])("keeps %s out of the log and the reasons", async (_, action) => {
    const chain = service.chain.grant(scopes, {
      constraints: action.scope === "crm.read" ? [{ key: "api_key", prefix: "test-" }] : [],
    });
    const { reasons, resolved } = await service.decide(
      chain.request("act", [action], { context: { session_token: "SECRETdir" } }),
    );
    const records = readFileSync(service.logFiles()[0], "utf8")
      .split("\n")
      .filter((line) => line.startsWith('{"type":"decision"'));
    expect(
      JSON.stringify(reasons) +
        records
          .at(-1)
          .replaceAll(/"(hash|chain)":\[?"[^"]+"/g, "")
          .replaceAll(data, ""),
    ).not.toMatch(/\bsec|secret/i);
    expect(resolved ?? reasons.length > 0).toEqual(action.scope === "fs:read" ? [[`${data}/SECRETdir/a`]] : true);
  });

  test("does not show or quote a credential that a token pins or lists, and still answers with the real bounds", async () => {
    const constraints = [{ key: "api_key", one_of: ["SECRET-1"] }];
    const chain = service.chain.grant(scopes, { constraints, claims: { ctx: { session_token: "SECRET-2" } } });
    const decision = await service.decide(
      chain.act("crm.read", { args: { api_key: "other" }, narrow: { constraints } }),
    );
    const { body } = await service.call("GET", `/v1/decisions/${decision.decision_id}`);
    expect([decision.reasons.length, decision.effective.constraints]).toEqual([2, constraints]);
    expect(JSON.stringify([decision.reasons, body])).not.toContain("SECRET");
  });

  test("keeps any record within 64 KiB, in a form that its readers can show", async () => {
    const many = (count, make) => Array.from({ length: count }, (_, n) => make(n));
    const chain = service.chain.grant(scopes);
    for (const request of [
      chain.act("crm.read", { args: { body: "é".repeat(400_000), rows: 5 } }),
      chain.act("crm.read", { args: Object.fromEntries(many(50_000, (n) => [`a${n}`, n])) }),
      chain.request(
        "act",
        many(256, (n) => ({ scope: "fs:read", resource: `${data}/${"d/".repeat(1500)}${n}` })),
      ),
      chain.request(
        "act",
        many(256, (n) => ({ scope: `${"s".repeat(150)}${n}`, args: { a: "x".repeat(140) } })),
      ),
      {
        ...chain.act("crm.read", { id: "i".repeat(99_000), context: { ["k".repeat(99_000)]: "" } }),
        audience: "a".repeat(99_000),
      },
      {
        ...chain.act("crm.read", { narrow: { scopes: many(256, (n) => `crm.${"x".repeat(999)}${n}`) } }),
        chain: ["x"],
      },
    ]) {
      const { decision_id: id } = await service.decide(request);
      const line = readFileSync(service.logFiles()[0], "utf8")
        .split("\n")
        .find((text) => text.includes(id));
      expect(Buffer.byteLength(line)).toBeLessThan(65_536);
      expect(line).toMatch(/\[cut:\d+:[\w-]{43}\]/);
      expect((await service.call("GET", `/v1/decisions/${id}`)).status).toBe(200);
    }
    expect((await service.cli("audit", "search")).status).toBe(0);
    expect((await service.cli("audit", "verify")).status).toBe(0);
    expect((await service.cli("audit", "replay", "--json")).json.changed).toEqual([]);
  });
});

test("whatever is large in a record, it is made to fit and keeps its shape", () => {
  const text = fc.constantFrom(0, 20, 150, 170, 900).map((length) => "é".repeat(length));
  const count = fc.constantFrom(0, 1, 50, 256);
  const copies = (item) => fc.tuple(count, item).map(([length, value]) => Array(length).fill(value));
  const members = fc
    .tuple(count, text, text)
    .map(([length, name, value]) =>
      Object.fromEntries(Array.from({ length: length >> 2 }, (_, n) => [name + n, value])),
    );
  const record = fc.record({
    audience: text,
    reasons: copies(fc.record({ code: text, gate: fc.constant("site"), message: text })).map((reasons) =>
      reasons.slice(0, 50),
    ),
    resolved: copies(fc.array(text, { maxLength: 3 })),
    task: fc.record({
      context: members,
      actions: copies(fc.record({ scope: fc.constant("a.b"), args: fc.record({ a: text, b: text }) })),
    }),
    facts: fc.record({ resolutions: copies(text), opens: copies(fc.array(text, { maxLength: 2 })) }),
  });
  fc.assert(
    fc.property(record, (drawn) => {
      const fitted = fitRecord(JSON.stringify(drawn), 65_000);
      expect(Buffer.byteLength(fitted)).toBeLessThanOrEqual(65_000);
      assertMatches("#/components/schemas/Task", JSON.parse(fitted).task);
    }),
    { seed: 64, numRuns: 150 },
  );
});

test("replay tells what a new rule changes from what it cannot know", async () => {
  const service = await startService({ policy_dir: site(["weak", 'input.task.actions[_].args.password == "weak"']) });
  const decide = async (scope, args, grant, context) =>
    (await service.decide(service.chain.grant(["crm.*"], grant).act(scope, { args, context }))).decision_id;
  const ids = {
    unread: await decide("crm.export", { rows: 5, api_key: "k" }),
    byRule: await decide("crm.read", { password: "weak" }),
    byBound: await decide("crm.read", { token: "b" }, { constraints: [{ key: "token", not_one_of: ["a"] }] }),
    byPin: await decide("crm.read", {}, { claims: { ctx: { session_token: "s" } } }, { session_token: "s" }),
    cut: await decide("crm.read", { body: "Dear ".repeat(50_000) }),
  };
  const replay = async (...args) => {
    const { status, json } = await service.cli("audit", "replay", "--json", ...args);
    const named = (listed) => Object.keys(ids).filter((name) => listed.includes(ids[name]));
    return [status, named(json.changed.map(({ decision_id: id }) => id)), named(json.not_replayable)];
  };
  const under = (body) => replay("--policy-dir", site(["new", body]));
  const always = ["byRule", "byBound", "byPin"];
  expect(await replay()).toEqual([1, [], always]);
  expect(await under("input.task.actions[_].args.rows > 1")).toEqual([1, ["unread"], always]);
  expect(await under('contains(input.task.actions[_].args.body, "Sir")')).toEqual([1, [], [...always, "cut"]]);
  expect(await under('input.task.actions[_].args[_] == "k"')).toEqual([1, [], ["unread", ...always, "cut"]]);
});
