import { InputError } from "../../core/base/errors.js";
import type { Settings } from "../../core/policy/settings.js";
import { FileTallies } from "./file-tallies.js";
import { listLogFiles, type DecisionRecord, type LogFile } from "./format.js";
import { blocksForward, linesOf } from "./lines.js";
import { findDecision, parseRecord, readHeader, TokenReader } from "./read.js";
import type { Filters, LogReader, Page, Scan, Search, StoredDecision } from "./reader.js";
import { scanDecisions, searchDecisions } from "./search.js";
import type { Tallies } from "./tally.js";

/** Reads the log's files, in one directory or several. */
export class FileLogReader implements LogReader {
  readonly #tokens = new TokenReader();
  readonly #tallies: FileTallies;

  constructor(private readonly directories: readonly string[]) {
    this.#tallies = new FileTallies(directories);
  }

  tallies(): Promise<Tallies> {
    return this.#tallies.latest();
  }

  find(id: string): Promise<StoredDecision | undefined> {
    const found = this.directories.map((directory) => findDecision(directory, id)).find(Boolean);
    return Promise.resolve(found && this.#stored(found.file, found.record));
  }

  search(search: Search, scan?: Scan): Promise<Page> {
    return searchDecisions(this.directories, search, scan);
  }

  async *matching(filters: Filters, scan?: Scan): AsyncIterable<StoredDecision> {
    for await (const { file, record } of scanDecisions(this.directories, filters, scan))
      yield this.#stored(file, record);
  }

  async *history({ onProgress }: Scan = {}): AsyncIterable<{ settings: Settings; decisions: StoredDecision[] }> {
    for (const file of this.directories.flatMap(listLogFiles)) {
      const settings = readHeader(file)?.settings;
      for await (const block of blocksForward(file.path)) {
        const records = linesOf(block).map(({ bytes }) => parseRecord(bytes));
        if (!settings || records.includes(undefined))
          throw new InputError(`${file.path} is damaged; run hopgate audit verify`);
        const decisions = records.filter((record) => record?.type === "decision");
        yield { settings, decisions: decisions.map((record) => this.#stored(file, record)) };
        onProgress?.(block.bytes.length);
      }
    }
  }

  #stored(file: LogFile, record: DecisionRecord): StoredDecision {
    return { record, tokens: () => this.#tokens.tokensOf(file, record) };
  }
}
