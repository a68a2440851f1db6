import { randomBytes } from "node:crypto";
import { rmSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../core/base/errors.js";

const RESERVE_BYTES = 2 << 20;
const NEARLY_FULL_BYTES = 256 << 10;

export const isDiskFull = (error: unknown): boolean => ["ENOSPC", "EDQUOT"].includes(codeOf(error) ?? "");

/** Room that a worker holds back, and gives up when the disk is full, so that an admin can revoke and retention can work. */
export class DiskReserve {
  readonly #path: string;

  constructor(
    private readonly stateDir: string,
    worker: number,
  ) {
    this.#path = join(stateDir, `reserve-${worker}`);
  }

  get isNearlyFull(): boolean {
    return this.#freeBytes() < NEARLY_FULL_BYTES;
  }

  /** False if the disk has too little room for it and as much again. */
  take(): boolean {
    if (statSync(this.#path, { throwIfNoEntry: false })?.size === RESERVE_BYTES) return true;
    if (this.#freeBytes() < 2 * RESERVE_BYTES) return false;
    try {
      // Random, since a file system may store zeros in no room at all.
      writeFileSync(this.#path, randomBytes(RESERVE_BYTES), { mode: 0o600 });
      return true;
    } catch (error) {
      this.release();
      // A limit on the size of one file does not keep the log from being written.
      return !isDiskFull(error);
    }
  }

  release(): void {
    rmSync(this.#path, { force: true });
  }

  /** Some network file systems give no figures. */
  #freeBytes(): number {
    const { blocks, bavail, bfree, bsize } = statfsSync(this.stateDir);
    return blocks === 0 ? Infinity : bsize * (process.getuid?.() === 0 ? bfree : bavail);
  }
}
