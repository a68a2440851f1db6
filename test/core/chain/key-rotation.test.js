import { createPublicKey } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { afterThisTest, startService } from "../../kit/lifecycle.js";
import { eventually, listening, scratch } from "../../kit/machine.js";
import { Chain, newIssuer } from "../../kit/tokens.js";

const [old, next] = [newIssuer(), newIssuer()];
const [underOld, underNext] = [old, next].map((issuer) =>
  new Chain(issuer).grant(["crm.read", "task:delegate"]).grant(["crm.read"]).act(),
);
const REFUSED = "verification/signature_invalid";

async function warm(service, request) {
  for (let sighting = 0; sighting < 3; sighting++) expect(await service.outcome(request)).toBe("allow");
}

test("a key that is removed from jwks_file stops verifying with the next decision, cached or not", async () => {
  const file = join(scratch({ keys: old.key.jwks }), "keys");
  const service = await startService({ issuers: [{ iss: old.id, jwks_file: file }] }, old);
  await warm(service, underOld);
  expect(await service.outcome(underNext)).toBe(REFUSED);

  writeFileSync(
    file,
    `\uFEFF${createPublicKey(next.key.privateKey).export({ type: "spki", format: "pem" }).replaceAll("\n", "\r\n")}`,
  );
  expect(await service.outcome(underOld)).toBe(REFUSED);
  await warm(service, underNext);

  rmSync(file);
  expect(await service.outcome(underNext)).toBe(REFUSED);
});

test("jwks_uri: a new key is fetched when it is first met, and a removed one stops", async () => {
  let [keys, fetches] = [old.key.jwks.keys, 0];
  const server = createServer((_, response) => response.end(JSON.stringify({ keys, fetch: ++fetches })));
  const port = await listening(server);
  afterThisTest(() => server.close().closeAllConnections());
  const service = await startService({ issuers: [{ iss: old.id, jwks_uri: `http://127.0.0.1:${port}/` }] }, old);
  await warm(service, underOld);

  keys = [...keys, ...next.key.jwks.keys, { kty: "AKP", kid: "unknown" }];
  expect(await service.outcome(underNext)).toBe("allow");
  const before = fetches;
  await Promise.all(Array.from({ length: 50 }, () => service.decide(new Chain(newIssuer()).grant(["crm.read"]).act())));
  expect(fetches - before).toBeLessThan(10);

  keys = next.key.jwks.keys;
  await eventually(async () => expect(await service.outcome(underOld)).toBe(REFUSED));
  expect(await service.outcome(underNext)).toBe("allow");
});

test("a key that cannot be used is skipped and logged, and never keeps a withdrawn one working", async () => {
  const unusable = [{ kty: "RSA", e: "AQAB" }, { ...old.key.jwk, x: `${old.key.jwk.x}=` }, old.key.privateJwk, null];
  let body = JSON.stringify(old.key.jwks);
  const server = createServer((_, response) => response.end(body));
  const port = await listening(server);
  afterThisTest(() => server.close().closeAllConnections());
  const service = await startService({ issuers: [{ iss: old.id, jwks_uri: `http://127.0.0.1:${port}/` }] }, old);
  const warned = (pattern) => service.logged.filter(({ msg }) => pattern.test(msg));
  // A token under an unknown key makes it look again.
  const publish = (text, warning) =>
    eventually(async () => {
      body = text;
      await service.decide(new Chain(newIssuer()).grant(["crm.read"]).act());
      expect(warned(warning)).not.toEqual([]);
    });

  await publish('{"error":"slow down"}', /cannot be read/);
  await warm(service, underOld);

  await publish(JSON.stringify({ keys: [...unusable, ...next.key.jwks.keys] }), /are skipped/);
  expect([await service.outcome(underOld), await service.outcome(underNext)]).toEqual([REFUSED, "allow"]);
  expect(warned(/are skipped/)[0]).toMatchObject({ usable: 1, skipped: 4 });

  await publish(JSON.stringify({ keys: unusable }), /no key that can be used/);
  expect(await service.outcome(underNext)).toBe(REFUSED);
  expect(JSON.stringify(service.logged)).not.toContain(old.key.privateJwk.d);
});
