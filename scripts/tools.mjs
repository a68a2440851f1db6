// Finds the programs that tests and benchmarks need, and fetches those that are missing.
import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { symlink } from "node:fs/promises";
import { delimiter, join, resolve } from "node:path";

const OPA_VERSION = "1.17.0";
const CERBOS_VERSION = "0.51.0";
// PostgreSQL will not run as root, and the user that it runs as may not be able to enter root's checkout.
const CACHE = process.getuid?.() === 0 ? "/var/cache/hopgate-tools" : resolve(".cache/tools");
const DEBIAN_POSTGRES = "/usr/lib/postgresql";

const TOOLS = {
  // The committed WASM is compared byte for byte, so the compiler is pinned.
  opa: {
    program: "opa",
    version: OPA_VERSION,
    conda: `opa=${OPA_VERSION}`,
    download: downloadOpa,
    install: `OPA ${OPA_VERSION} (https://www.openpolicyagent.org/docs#running-opa)`,
  },
  regal: { program: "regal", conda: "regal=0.39.0", install: "Regal 0.39.0" },
  cerbos: { program: "cerbos", download: downloadCerbos, install: `Cerbos ${CERBOS_VERSION}` },
  wrk: { program: "wrk", conda: "wrk", install: "wrk" },
  postgres: {
    program: "initdb",
    conda: "postgresql",
    elsewhere: existsSync(DEBIAN_POSTGRES)
      ? readdirSync(DEBIAN_POSTGRES).map((version) => join(DEBIAN_POSTGRES, version, "bin"))
      : [],
    install: "the PostgreSQL server (apt-get install postgresql, or brew install postgresql)",
  },
  prometheus: { program: "promtool", install: "Prometheus with promtool (apt-get install prometheus)" },
  chromium: { program: "chromium", install: "Chromium (apt-get install chromium)" },
  nginx: { program: "nginx", elsewhere: ["/usr/sbin"], install: "nginx (apt-get install nginx-light)" },
};

function holds(directory, { program, version }) {
  const path = join(directory, program + (process.platform === "win32" ? ".exe" : ""));
  return existsSync(path) && (!version || spawnSync(path, ["version"], { encoding: "utf8" }).stdout?.includes(version));
}

function installWithConda(prefix, spec) {
  for (const manager of ["micromamba", "mamba", "conda"]) {
    const { status } = spawnSync(
      manager,
      ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", spec],
      { stdio: ["ignore", "ignore", 2] },
    );
    if (status === 0) return;
  }
}

export async function downloadOpa(
  bin,
  release = `https://github.com/open-policy-agent/opa/releases/download/v${OPA_VERSION}`,
) {
  const system = { win32: "windows" }[process.platform] ?? process.platform;
  const asset = `${release}/opa_${system}_${{ x64: "amd64" }[process.arch] ?? process.arch}${{ linux: "_static", windows: ".exe" }[system] ?? ""}`;
  const get = async (url) => {
    const response = await fetch(url, { signal: AbortSignal.timeout(120_000) });
    if (!response.ok) throw new Error(`${url} answered ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  };
  const [program, checksum] = await Promise.all([get(asset), get(`${asset}.sha256`)]);
  if (createHash("sha256").update(program).digest("hex") !== checksum.toString().split(/\s/)[0])
    throw new Error(`${asset} does not match its checksum`);
  mkdirSync(bin, { recursive: true });
  writeFileSync(join(bin, system === "windows" ? "opa.exe" : "opa"), program, { mode: 0o755 });
}

/** Its makers publish it on npm. At 90 MB, it is too large to be a dev dependency for one benchmark. */
async function downloadCerbos(bin) {
  const name = `cerbos-${process.platform}-${process.arch}`;
  mkdirSync(bin, { recursive: true });
  execFileSync("npm", [
    "install",
    "--loglevel=error",
    "--ignore-scripts",
    "--prefix",
    bin,
    `@cerbos/${name}@${CERBOS_VERSION}`,
  ]);
  await symlink(join(bin, "node_modules/@cerbos", name, name), join(bin, "cerbos"));
}

/** The directory that holds the tool. Throws, saying what to install, if it cannot be had. */
export async function provide(name) {
  const tool = TOOLS[name];
  const bin = join(CACHE, name, "bin");
  const found = [...process.env.PATH.split(delimiter), ...(tool.elsewhere ?? []), bin].find((directory) =>
    holds(directory, tool),
  );
  if (found) return found;
  if (tool.conda) {
    console.error(`Fetching ${tool.conda} into ${bin}`);
    installWithConda(join(CACHE, name), tool.conda);
  }
  if (!holds(bin, tool))
    await tool.download?.(bin).catch((error) => console.error(`${name} cannot be downloaded: ${error.message}`));
  if (!holds(bin, tool))
    throw new Error(
      `Install ${tool.install} and put it on PATH${tool.conda ? ", or install micromamba so that it can be fetched" : ""}.`,
    );
  return bin;
}
