import { messageOf } from "../base/errors.js";

/**
 * Ed25519 by libsodium, which takes a third of the time that WebCrypto does and refuses keys of small order. Its native
 * and WebAssembly builds are the same C code, so a signature means the same on every system.
 */
export interface Ed25519 {
  verify(signature: Buffer, message: Buffer, publicKey: Buffer): boolean;
  /** `secretKey` is the seed, then the public key. */
  sign(message: Buffer, secretKey: Buffer): Buffer;
  /** Why the slower build is in use, if it is. */
  readonly nativeFault?: string;
}

export const SIGNATURE_BYTES = 64;
export const PUBLIC_KEY_BYTES = 32;

export async function loadNative(): Promise<Ed25519> {
  const { default: sodium } = await import("sodium-native");
  return {
    verify: (signature, message, publicKey) => sodium.crypto_sign_verify_detached(signature, message, publicKey),
    sign(message, secretKey) {
      const signature = Buffer.allocUnsafe(SIGNATURE_BYTES);
      sodium.crypto_sign_detached(signature, message, secretKey);
      return signature;
    },
  };
}

export async function loadWebAssembly(nativeFault?: unknown): Promise<Ed25519> {
  const { default: sodium } = await import("libsodium-wrappers");
  await sodium.ready;
  return {
    verify: (signature, message, publicKey) => sodium.crypto_sign_verify_detached(signature, message, publicKey),
    sign: (message, secretKey) => Buffer.from(sodium.crypto_sign_detached(message, secretKey)),
    nativeFault: messageOf(nativeFault).split("\n")[0],
  };
}

// sodium-native has no build for musl or for a glibc before 2.33.
export const ed25519 = await loadNative().catch(loadWebAssembly);
