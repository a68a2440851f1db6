import type { Jwk } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import { InputError, withSubject } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { now } from "../../core/base/time.js";
import { jcs } from "../../core/keys/jcs.js";
import { decodeTypedJwt } from "../../core/keys/jws.js";
import { algorithmOf, kidOf, signCompact } from "../../core/keys/signing-key.js";
import { findSigner } from "../../core/keys/verify-signature.js";
import { ASYMMETRIC_ALGORITHMS, type VerifyingKey } from "../../core/keys/verifying-key.js";
import { builtInBundle, type Bundle } from "../../core/policy/bundle.js";

const FORMAT = "hopgate-policy-bundle";
const VERSION = 2;
const SIGNATURE_TYPE = "hopgate-policy+jwt";
export const MAX_BUNDLE_BYTES = 64 << 20;

/** The shipped gates are left out: a server always runs its own. */
type Contents = Omit<Bundle, "wasm" | "site" | "edited_gates"> & { site?: string; edited_gates?: string };

const toBase64 = (bytes: Uint8Array | undefined): string | undefined => bytes && Buffer.from(bytes).toString("base64");
const digestOf = (contents: object): string => sha256(jcs({ version: VERSION, contents }));

function moduleOf(base64: string | undefined): Uint8Array<ArrayBuffer> | undefined {
  const bytes = base64 === undefined ? undefined : Buffer.from(base64, "base64");
  if (bytes && !WebAssembly.validate(bytes)) throw new InputError("its WASM cannot be loaded; build it again");
  return bytes;
}

export async function formatBundle(bundle: Bundle, key?: Jwk): Promise<string> {
  const contents = {
    ...bundle,
    wasm: undefined,
    site: toBase64(bundle.site),
    edited_gates: toBase64(bundle.edited_gates),
  };
  const digest = digestOf(contents);
  const header = key && { alg: algorithmOf(key), kid: kidOf(key), typ: SIGNATURE_TYPE };
  const signature = key && header && (await signCompact(header, jcs({ digest, iat: Math.floor(now()) }), key));
  return `${JSON.stringify({ format: FORMAT, version: VERSION, digest, signature, contents })}\n`;
}

async function requireSigned(
  name: string,
  signature: unknown,
  digest: string,
  keys: readonly VerifyingKey[],
): Promise<void> {
  if (typeof signature !== "string")
    throw new InputError(`${name} is not signed; build it with hopgate policy build --key`);
  const jwt = withSubject(`the signature of ${name} cannot be read`, () => decodeTypedJwt(signature, SIGNATURE_TYPE));
  if (!(await findSigner(jwt, keys, ASYMMETRIC_ALGORITHMS)))
    throw new InputError(`${name} is not signed with a key in policy_keys_file`);
  if (jwt.claims.digest !== digest) throw new InputError(`${name} was changed after it was signed`);
}

/** With `keys`, nothing in the bundle is used until one of them is found to have signed it. */
export async function parseBundle(
  name: string,
  text: string,
  keys: readonly VerifyingKey[] | undefined,
): Promise<Bundle> {
  const file = withSubject(`${name} is not JSON`, () => JSON.parse(text) as unknown);
  if (!isRecord(file) || file.format !== FORMAT)
    throw new InputError(`${name} is not a policy bundle; make one with hopgate policy build`);
  if (file.version !== VERSION)
    throw new InputError(`${name} is a bundle of another version of hopgate; build it again with this one`);
  if (!isRecord(file.contents) || digestOf(file.contents) !== file.digest)
    throw new InputError(`${name} is damaged; build it again`);
  if (keys) await requireSigned(name, file.signature, file.digest, keys);
  const contents = file.contents as Contents;
  return withSubject(name, () => ({
    ...contents,
    wasm: builtInBundle().wasm,
    site: moduleOf(contents.site),
    edited_gates: moduleOf(contents.edited_gates),
  }));
}
