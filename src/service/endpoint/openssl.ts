import { execFile } from "node:child_process";
import type { X509Certificate } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import pLimit, { type LimitFunction } from "p-limit";
import { codeOf, InputError, Unavailable } from "../../core/base/errors.js";
import { FairShare } from "../../core/base/fair-share.js";

// OpenSSL validates certificate paths. Node does not expose its validator, and pkijs, the JavaScript one, ignores path
// lengths and a root's name constraints, and accepts a certificate if any one of its names is permitted.

export type Purpose = "server" | "signer";

const waiting = new FairShare(64, 16);
const fourAtOnce = pLimit(4);
/** A path waits behind its own client's backlog, and behind only a few of each other's. */
const lanes = new Map<string, LimitFunction>();
/** Level 2 refuses SHA-1 and short RSA keys. A partial chain lets an intermediate CA be an anchor. */
const VERIFY = ["verify", "-auth_level", "2", "-partial_chain"];
const SHOW_KEY_USAGE = ["x509", "-noout", "-ext", "keyUsage"];

async function openssl(args: string[], cwd?: string): Promise<string> {
  try {
    return (await promisify(execFile)("openssl", args, { cwd, timeout: 5000 })).stdout;
  } catch (error) {
    if (codeOf(error) === "ENOENT")
      throw new InputError(
        "certificate paths are checked with the openssl command, which is not on PATH; install OpenSSL 3",
      );
    throw error;
  }
}

/** An openssl that lacks an option stops at it, before it comes to -help. LibreSSL, which macOS has, is one. */
export async function requireOpenssl(): Promise<void> {
  for (const args of [VERIFY, SHOW_KEY_USAGE]) {
    try {
      await openssl([...args, "-help"]);
    } catch (error) {
      if (error instanceof InputError) throw error;
      const version = await openssl(["version"]).catch(() => "it tells no version");
      throw new InputError(
        `the openssl on PATH (${version.trim()}) cannot run "openssl ${args.join(" ")}", which checking a certificate path needs; put OpenSSL 3 first on PATH`,
      );
    }
  }
}

/** Undefined if `chain`, leaf first, has a valid path to one of `anchors` now; otherwise the cause. */
export async function findPathFault(
  chain: readonly X509Certificate[],
  anchors: readonly X509Certificate[],
  purpose: Purpose,
  client: string,
): Promise<string | undefined> {
  if (!waiting.take(client, 1))
    throw new Unavailable("Too many certificate paths are waiting to be checked; try again shortly");
  const lane = lanes.get(client) ?? pLimit(3);
  lanes.set(client, lane);
  return lane(() => fourAtOnce(() => validate(chain, anchors, purpose))).finally(() => waiting.release(client, 1));
}

async function validate(
  chain: readonly X509Certificate[],
  anchors: readonly X509Certificate[],
  purpose: Purpose,
): Promise<string | undefined> {
  const directory = await mkdtemp(join(tmpdir(), "hopgate-path-"));
  try {
    const files = { "leaf.pem": chain.slice(0, 1), "chain.pem": chain, "anchors.pem": anchors };
    await Promise.all(
      Object.entries(files).map(([name, certificates]) => writeFile(join(directory, name), certificates.join("\n"))),
    );
    const use = purpose === "server" ? "sslserver" : "any";
    const verdict = await openssl(
      [...VERIFY, "-purpose", use, "-trusted", "anchors.pem", "-untrusted", "chain.pem", "leaf.pem"],
      directory,
    );
    if (verdict.trim() !== "leaf.pem: OK") return "OpenSSL did not accept it";
    // OpenSSL has no purpose for signing documents that would not also demand some extended key usage.
    const usage = purpose === "signer" ? await openssl([...SHOW_KEY_USAGE, "-in", "leaf.pem"], directory) : "";
    return usage.includes("Key Usage") && !usage.includes("Digital Signature")
      ? "its key usage does not include digitalSignature"
      : undefined;
  } catch (error) {
    if (error instanceof InputError) return error.message;
    const [, depth, cause] =
      /^error \d+ at (\d+) depth lookup: ?(.*)$/m.exec((error as { stderr?: string }).stderr ?? "") ?? [];
    if (cause === undefined) throw new Unavailable("OpenSSL could not check a certificate path", { cause: error });
    return `${cause} (certificate ${depth} of the path)`;
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
