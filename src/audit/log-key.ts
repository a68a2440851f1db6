import { createPrivateKey, randomUUID, sign, type KeyObject } from "node:crypto";
import { existsSync, linkSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Jwk } from "../api/types.js";
import { toBase64url } from "../common/encoding.js";
import { codeOf, InputError, naming } from "../common/errors.js";
import { closeToOthers } from "../common/private-files.js";
import { decodeTypedJwt } from "../keys/jws.js";
import { readKey } from "../keys/parse-keys.js";
import { generateKey, publicKey } from "../keys/signing-key.js";
import { findSigner } from "../keys/verify-signature.js";
import type { VerifyingKey } from "../keys/verifying-key.js";
import { CHECKPOINT_TYPE, logDirectory, type Checkpoint } from "./format.js";

export function publicLogKeyPath(stateDir: string): string {
  return join(stateDir, "log-key.pub.json");
}

/** Whole or not at all, and never over another process's. */
function createOnce(path: string, value: object, mode: number): void {
  const draft = `${path}.${randomUUID()}`;
  writeFileSync(draft, `${JSON.stringify(value)}\n`, { mode, flush: true });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  } finally {
    rmSync(draft);
  }
}

/** The key that signs checkpoints, made on first use. */
export async function openLogKey(stateDir: string): Promise<KeyObject> {
  const path = join(stateDir, "log-key.json");
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  if (!existsSync(path)) {
    if (existsSync(publicLogKeyPath(stateDir)))
      throw new InputError(
        `${path} is missing but its public half is not; restore it, or move the old log and ${publicLogKeyPath(stateDir)} away`,
      );
    createOnce(path, await generateKey(), 0o600);
  }
  for (const kept of [path, logDirectory(stateDir), join(stateDir, ".gitignore")]) closeToOthers(kept);
  const jwk: Jwk = readKey(path);
  if (!existsSync(publicLogKeyPath(stateDir))) createOnce(publicLogKeyPath(stateDir), publicKey(jwk), 0o644);
  return naming(path, () => createPrivateKey({ key: jwk, format: "jwk" }));
}

const HEADER = toBase64url(JSON.stringify({ alg: "Ed25519", typ: CHECKPOINT_TYPE }));

/** Synchronous, unlike jose, so that no record can come between a checkpoint and the position that it signs. */
export function signCheckpoint(checkpoint: Checkpoint, key: KeyObject): string {
  const signingInput = `${HEADER}.${toBase64url(JSON.stringify(checkpoint))}`;
  return `${signingInput}.${sign(null, Buffer.from(signingInput), key).toString("base64url")}`;
}

export async function verifyCheckpoint(jws: string, keys: readonly VerifyingKey[]): Promise<Checkpoint> {
  const jwt = naming("a checkpoint cannot be read", () => decodeTypedJwt(jws, CHECKPOINT_TYPE));
  if (!(await findSigner(jwt, keys, ["Ed25519"])))
    throw new InputError("a checkpoint is not signed with the log's key");
  return jwt.claims as unknown as Checkpoint;
}
