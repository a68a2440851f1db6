// A system without sodium-native verifies by the same rules.
import { createHash, sign } from "node:crypto";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { loadNative, loadWebAssembly } from "../../../dist/core/keys/ed25519.js";
import { startService } from "../../kit/lifecycle.js";
import { cli } from "../../kit/machine.js";
import { newDatabase } from "../../kit/postgres.js";
import { newKey } from "../../kit/tokens.js";

const builds = [await loadNative(), await loadWebAssembly()];
const verdicts = (...args) => builds.map((build) => build.verify(...args));
const { privateKey, privateJwk } = newKey();
const { d, x } = privateJwk;
const [seed, publicKey] = [d, x].map((part) => Buffer.from(part, "base64url"));

const GROUP_ORDER = 2n ** 252n + 27742317777372353535851937790883648493n;
const littleEndian = (number) => Buffer.from(number.toString(16).padStart(64, "0"), "hex").reverse();
const numberOf = (bytes) => BigInt(`0x${Buffer.from(bytes).reverse().toString("hex")}`);

test("both builds sign as OpenSSL does, and refuse a signature with any bit changed", () => {
  fc.assert(
    fc.property(fc.uint8Array({ maxLength: 2000, size: "max" }), fc.nat(511), (bytes, bit) => {
      const message = Buffer.from(bytes);
      const signature = sign(null, message, privateKey);
      for (const build of builds) expect(build.sign(message, Buffer.concat([seed, publicKey]))).toEqual(signature);
      expect(verdicts(signature, message, publicKey)).toEqual([true, true]);
      signature[bit >> 3] ^= 1 << (bit & 7);
      expect(verdicts(signature, message, publicKey)).toEqual([false, false]);
    }),
    { seed: 25519, numRuns: 200 },
  );
});

test("both refuse a second spelling of a signature, and a key under which anyone can sign", () => {
  const message = createHash("sha256").digest();
  const signature = sign(null, message, privateKey);
  const respelt = Buffer.concat([
    signature.subarray(0, 32),
    littleEndian(numberOf(signature.subarray(32)) + GROUP_ORDER),
  ]);
  expect(verdicts(respelt, message, publicKey)).toEqual([false, false]);
  const identity = littleEndian(1n);
  expect(verdicts(Buffer.concat([identity, littleEndian(0n)]), message, identity)).toEqual([false, false]);
});

test("a service that can load no native code decides, says so, and writes a log that verifies", async () => {
  const env = { NODE_OPTIONS: "--no-addons" };
  const service = await startService({ store: await newDatabase() }, undefined, { env });
  const request = service.chain.grant(["crm.read"]).act();
  const forged = request.chain[0].replace(/.{10}(?=.$)/, "AAAAAAAAAA");
  expect(await service.outcome(request)).toBe("allow");
  expect(await service.outcome({ ...request, chain: [forged] })).toBe("verification/signature_invalid");
  expect(service.logged).toContainEqual(expect.objectContaining({ msg: expect.stringContaining("sodium-native") }));
  await service.stop();
  expect((await service.cli("audit", "verify")).status).toBe(0);

  service.configure({ store: undefined, state_dir: "other" });
  expect(await cli(["serve", "--config", service.configFile], { env })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("the embedded store needs"),
  });
});
