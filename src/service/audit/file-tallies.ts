import { stat } from "node:fs/promises";
import pLimit from "p-limit";
import { codeOf } from "../../core/base/errors.js";
import { decisionsIn, matcherOf } from "./filters.js";
import { listLogFiles, type LogFile } from "./format.js";
import { blocksForward } from "./lines.js";
import { minuteOf, Tallies, type Tally } from "./tally.js";

/** Counts the last day's decisions when it is first asked, and after that only what has been written since. */
export class FileTallies {
  readonly #tallies = new Tallies();
  readonly #oneAtATime = pLimit(1);
  #counted = new Map<string, number>();

  constructor(private readonly directories: readonly string[]) {}

  latest(): Promise<Tallies> {
    return this.#oneAtATime(async () => {
      const files = this.directories.flatMap(listLogFiles);
      this.#counted = new Map(files.map(({ path }) => [path, this.#counted.get(path) ?? 0]));
      for (const file of files) {
        await this.#count(file).catch((error: unknown) => {
          // Retention removed it meanwhile.
          if (codeOf(error) !== "ENOENT") throw error;
        });
      }
      this.#tallies.dropOld();
      return this.#tallies;
    });
  }

  async #count({ path }: LogFile): Promise<void> {
    const start = this.#counted.get(path) ?? 0;
    const { size, mtimeMs } = await stat(path);
    if (size <= start || minuteOf(mtimeMs / 1000) < Tallies.firstMinute) return;
    const everyDecision = matcherOf({});
    const changed = new Set<Tally>();
    for await (const block of blocksForward(path, { start, end: size })) {
      for (const { record } of decisionsIn(block, everyDecision)) {
        const tally = this.#tallies.at(minuteOf(record.time));
        tally.count(record);
        changed.add(tally);
      }
      this.#counted.set(path, block.offset + block.bytes.length);
    }
    for (const tally of changed) tally.trim();
  }
}
