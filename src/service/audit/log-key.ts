import { randomUUID } from "node:crypto";
import { existsSync, linkSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toBase64url } from "../../core/base/encoding.js";
import { codeOf, InputError, withSubject } from "../../core/base/errors.js";
import { ed25519 } from "../../core/keys/ed25519.js";
import { decodeTypedJwt } from "../../core/keys/jws.js";
import { readKey } from "../../core/keys/parse-keys.js";
import { generateKey, publicKey } from "../../core/keys/signing-key.js";
import { findSigner } from "../../core/keys/verify-signature.js";
import { toVerifyingKey, type VerifyingKey } from "../../core/keys/verifying-key.js";
import { closeToOthers } from "../../core/runtime/private-files.js";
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

export interface LogKey {
  verifying: VerifyingKey;
  /** Makes a JWT. Synchronous, unlike jose, so that no record can come between a checkpoint and the position that it signs. */
  sign(type: string, claims: object): string;
}

/** The key that signs checkpoints, made on first use. */
export async function openLogKey(stateDir: string): Promise<LogKey> {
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
  const jwk = readKey(path);
  if (!existsSync(publicLogKeyPath(stateDir))) createOnce(publicLogKeyPath(stateDir), publicKey(jwk), 0o644);
  if (jwk.crv !== "Ed25519" || typeof jwk.d !== "string") throw new InputError(`${path} must be a private Ed25519 key`);
  const secretKey = Buffer.concat([Buffer.from(jwk.d, "base64url"), Buffer.from(jwk.x as string, "base64url")]);
  return {
    verifying: toVerifyingKey(publicKey(jwk)),
    sign(type, claims) {
      const signingInput = `${toBase64url(`{"alg":"Ed25519","typ":"${type}"}`)}.${toBase64url(JSON.stringify(claims))}`;
      const signature = ed25519.sign(Buffer.from(signingInput), secretKey);
      return `${signingInput}.${signature.toString("base64url")}`;
    },
  };
}

/** The claims of what the log's key signed as `type`. `subject` names it in an error. */
export async function verifyLogged<Claims>(
  subject: string,
  type: string,
  jws: string,
  keys: readonly VerifyingKey[],
): Promise<Claims> {
  const jwt = withSubject(`${subject} cannot be read`, () => decodeTypedJwt(jws, type));
  if (!(await findSigner(jwt, keys, ["Ed25519"])))
    throw new InputError(`${subject} is not signed with the log's key: it was altered, or the key is another log's`);
  return jwt.claims as Claims;
}

export function verifyCheckpoint(jws: string, keys: readonly VerifyingKey[]): Promise<Checkpoint> {
  return verifyLogged("a checkpoint", CHECKPOINT_TYPE, jws, keys);
}
