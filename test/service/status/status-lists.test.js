import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { deflateSync } from "node:zlib";
import { afterAll, expect, test } from "@jest/globals";
import { StatusList } from "@owf/token-status-list";
import { serviceForAll } from "../../kit/lifecycle.js";
import { eventually, listening } from "../../kit/machine.js";
import { b64, newIssuer, newKey, now, signJws } from "../../kit/tokens.js";

const [answers, asked] = [new Map(), []];
const server = createServer(({ url }, response) => {
  asked.push(url);
  (answers.get(url) ?? ((missing) => missing.writeHead(404).end()))(response);
});
const origin = `http://127.0.0.1:${await listening(server)}`;
afterAll(() => server.close().closeAllConnections());

const issuer = newIssuer();
const service = serviceForAll(
  { issuers: [{ iss: issuer.id, jwks: issuer.key.jwks, status_uris: [`${origin}/lists`] }] },
  issuer,
);

const encoded = (statuses, bits = 1) => ({
  bits,
  lst: b64(new StatusList(statuses, bits).compressStatusListToBytes()),
});

function publish({ path = `/lists/${randomUUID()}`, key = issuer.key, typ = "statuslist+jwt", ...claims } = {}) {
  const uri = origin + path;
  answers.set(path, (response) =>
    response.end(
      signJws({ typ, kid: issuer.key.jkt }, { sub: uri, iat: now(), status_list: encoded([0, 1]), ...claims }, key),
    ),
  );
  return uri;
}

function answering(answer) {
  const path = `/lists/${randomUUID()}`;
  answers.set(path, answer);
  return origin + path;
}

const requestFor = (uri, idx = 0) =>
  service.chain.grant(["crm.read"], { claims: { status: { status_list: { uri, idx } } } }).act();

test.each([1, 2, 4, 8])("a list of %i bits an entry is read as the library wrote it, with one fetch", async (bits) => {
  const statuses = [0, 1, 0, 0, 2 ** bits - 1, 0, 0, 0, 2 ** (bits - 1), 0];
  const uri = publish({ status_list: encoded(statuses, bits) });
  const outcomes = await Promise.all(statuses.map((_, idx) => service.outcome(requestFor(uri, idx))));
  expect(outcomes).toEqual(statuses.map((status) => (status === 0 ? "allow" : "freshness/revoked")));
  expect(asked.filter((path) => uri.endsWith(path))).toHaveLength(1);
});

test("a list's typ may be a whole media type", async () => {
  expect(await service.outcome(requestFor(publish({ typ: "application/StatusList+JWT" })))).toBe("allow");
});

test("a list is refreshed with no decision asking, and is unknown once it is past its time to live", async () => {
  const path = "/lists/changing";
  const request = requestFor(publish({ path, ttl: 2 }));
  expect(await service.outcome(request)).toBe("allow");
  publish({ path, ttl: 2, status_list: encoded([1]) });
  await eventually(() => expect(asked.filter((each) => each === path).length).toBeGreaterThan(1));
  await eventually(async () => expect(await service.outcome(request)).toBe("freshness/revoked"));
  publish({ path, ttl: 2, iat: now() - 100 });
  await eventually(async () =>
    expect((await service.decide(request)).reasons[0]).toMatchObject({
      code: "status_unknown",
      message: expect.stringContaining("older than one"),
    }),
  );
});

test.each([
  ["signed by another key", () => publish({ key: newKey() }), /not signed by/],
  ["of another type", () => publish({ typ: "at+jwt" }), /typ/],
  ["for another URI", () => publish({ sub: "https://other.example/1" }), /subject/],
  ["expired", () => publish({ exp: now() - 60 }), /in the past/],
  ["for no URI", () => publish({ sub: undefined }), /subject/],
  ["undated", () => publish({ iat: undefined }), /iat/],
  ["dated ahead", () => publish({ iat: now() + 600 }), /in the future/],
  ["not valid yet", () => publish({ nbf: now() + 600 }), /in the future/],
  ["valid from a time that is no number", () => publish({ nbf: "tomorrow" }), /nbf/],
  ["too short", () => publish({ status_list: { bits: 1, lst: b64(deflateSync("")) } }), /no entry 0/],
  [
    "too large once inflated",
    () => publish({ status_list: { bits: 1, lst: b64(deflateSync(Buffer.alloc(9 << 20))) } }),
    /inflates to more/,
  ],
  ["too large to fetch", () => answering((response) => response.end("a".repeat(3 << 20))), /larger than/],
  ["missing", () => `${origin}/lists/missing`, /HTTP 404/],
  [
    "behind a redirect",
    () => answering((response) => response.writeHead(302, { location: publish() }).end()),
    /redirect/,
  ],
  ["never answered", () => answering(() => undefined), /not been fetched/],
  ["on a connection that breaks", () => answering((response) => response.destroy()), /fetch failed/],
])("a list that is %s is status_unknown", async (_, place, cause) => {
  const request = requestFor(place());
  await eventually(
    async () =>
      expect((await service.decide(request)).reasons).toEqual([
        { gate: "freshness", code: "status_unknown", hop: 0, message: expect.stringMatching(cause) },
      ]),
    3,
  );
});

test.each(["/private", "/lists-old/1", "/lists/../private", "/lists/%2e%2e/private", "/lists/..%2Fprivate"])(
  "%s is outside status_uris, and is not fetched",
  async (path) => {
    expect(await service.outcome(requestFor(origin + path))).toBe("freshness/status_unknown");
    expect(asked.filter((each) => /private|old/.test(each))).toEqual([]);
  },
);
