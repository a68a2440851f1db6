import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { CA, certificate } from "../../kit/endpoints.js";
import { cli, scratch } from "../../kit/machine.js";
import { Service } from "../../kit/service.js";

const { configFile } = new Service({ tls_ca_files: [certificate(CA).certFile] });
const serveWithPath = (PATH) => cli(["serve", "--config", configFile], { env: { PATH }, timeout: 20_000 });

test.each(["-auth_level", "-partial_chain", "-ext"])(
  "an openssl without %s is refused at the start, by name",
  async (option) => {
    const bin = scratch({
      openssl: `#!/bin/sh\ncase " $* " in " version ") echo LibreSSL 3.3.6;; *" ${option} "*) exit 1;; esac\n`,
    });
    chmodSync(join(bin, "openssl"), 0o755);
    expect(await serveWithPath(bin)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(new RegExp(`LibreSSL 3.3.6.*${option}.*OpenSSL 3`)),
    });
  },
);

test("so is having none", async () => {
  expect(await serveWithPath(scratch())).toMatchObject({ status: 2, stderr: expect.stringContaining("not on PATH") });
});
