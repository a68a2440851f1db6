import { createHash } from "node:crypto";
import type { Resolution } from "../facts/resolution.js";
import type { WalkLimits } from "./walk-limits.js";

/** No record could hold more, so abridging takes nothing from a replay. */
const MAX_WHOLE_LENGTH = 64 << 10;
const PATHS_PER_SLICE = 250;

/** Keeps the paths that one request reaches few enough to be judged and logged while others wait. */
export class Abridger {
  #roomLeft = MAX_WHOLE_LENGTH;

  constructor(
    private readonly decisive: ((scope: string, reaches: string[]) => string[]) | undefined,
    private readonly limits: WalkLimits,
  ) {}

  async abridge(scope: string, all: string[]): Promise<Pick<Resolution, "reaches" | "abridged">> {
    if (!this.decisive || this.#takeRoom(all)) return { reaches: all };
    const hash = createHash("sha256");
    let bytes = 0;
    let reaches: string[] = [];
    for (let start = 0; start < all.length; start += PATHS_PER_SLICE) {
      const slice = all.slice(start, start + PATHS_PER_SLICE);
      reaches = this.decisive(scope, [...reaches, ...slice]);
      const json = Buffer.from(`${start === 0 ? "[" : ","}${JSON.stringify(slice).slice(1, -1)}`);
      hash.update(json);
      bytes += json.length;
      if (this.limits.sliceIsOver) await this.limits.yieldTurn();
    }
    return { reaches, abridged: { bytes: bytes + "]".length, sha256: hash.update("]").digest("base64url") } };
  }

  #takeRoom(paths: string[]): boolean {
    const length = paths.reduce((sum, path) => sum + path.length, 0);
    if (length > this.#roomLeft) return false;
    this.#roomLeft -= length;
    return true;
  }
}
