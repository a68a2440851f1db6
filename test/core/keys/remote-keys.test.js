import { afterEach, beforeEach, expect, jest, test } from "@jest/globals";
import { openKeySource } from "../../../dist/core/keys/key-source.js";
import { newKey } from "../../kit/tokens.js";

const [kept, authority] = [newKey(), newKey()];
const SPIFFE_BUNDLE = {
  keys: [
    { ...kept.jwk, use: "jwt-svid" },
    { ...authority.jwk, use: "x509-svid" },
  ],
  spiffe_sequence: 1,
};

let asked;
let isUp;
beforeEach(() => {
  jest.useFakeTimers({ doNotFake: ["nextTick", "queueMicrotask"] });
  [asked, isUp] = [[], true];
  jest.spyOn(globalThis, "fetch").mockImplementation(async (_, { headers }) => {
    asked.push([Math.round(performance.now() / 1000), headers["if-none-match"]]);
    if (!isUp) return new Response(null, { status: 503 });
    const unchanged = headers["if-none-match"] === '"1"';
    return unchanged ? new Response(null, { status: 304 }) : Response.json(SPIFFE_BUNDLE, { headers: { etag: '"1"' } });
  });
});
afterEach(() => [jest.useRealTimers(), jest.restoreAllMocks()]);

const open = () =>
  openKeySource({ jwks_uri: "http://127.0.0.1:9/keys", jwks_refresh_s: 100 }, { warn: () => undefined });
const pass = (seconds) => jest.advanceTimersByTimeAsync(1000 * seconds);

test("a SPIFFE bundle's keys for JWTs are read, and asked for again at the interval, with their ETag", async () => {
  const source = await open();
  const first = source.current();
  await pass(450);
  expect(first.map(({ thumbprint }) => thumbprint)).toEqual([kept.jkt]);
  expect([source.current() === first, asked]).toEqual([
    true,
    [0, 100, 200, 300, 400].map((at) => [at, at ? '"1"' : undefined]),
  ]);
  source.close();
  await pass(500);
  expect(asked).toHaveLength(5);
});

test("while it is down it is asked less and less, and its keys outlive the look that was due by five minutes", async () => {
  const source = await open();
  isUp = false;
  await pass(399);
  expect(asked.map(([at]) => at)).toEqual([0, 100, 105, 115, 135, 175, 235, 295, 355]);
  expect(source.current()).toHaveLength(1);
  await pass(2);
  expect(source.current()).toHaveLength(0);
  isUp = true;
  await pass(20);
  expect(source.current()).toHaveLength(1);
  source.close();
});
