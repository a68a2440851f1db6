import { stat } from "node:fs/promises";
import type { LoggedDecision } from "../../core/api/types.js";
import { badCursor, codeOf } from "../../core/base/errors.js";
import { decisionsIn, matcherOf, type FoundLine, type Matcher } from "./filters.js";
import { decisionId, listLogFiles, locateDecision, type LogFile } from "./format.js";
import { blocksBackward } from "./lines.js";
import { readHeader } from "./read.js";
import {
  DEFAULT_PAGE_SIZE,
  MAX_PAGE_BYTES,
  toLogged,
  type Filters,
  type Page,
  type Scan,
  type Search,
} from "./reader.js";

/** Records are in the order of their writing, which a decision that waited for the store can trail by a little. */
const DISORDER_S = 10;

export interface Found extends FoundLine {
  file: LogFile;
}

/** One worker's files in one directory, newest first: its decisions are in order of time. */
interface Stream {
  files: LogFile[];
  /** Where to go on backwards from. */
  before?: { file: LogFile; offset: number };
}

function streamsOf(directories: readonly string[]): Stream[] {
  return directories.flatMap((directory) => {
    const all = listLogFiles(directory).reverse();
    const workers = new Set(all.map(({ worker }) => worker));
    return [...workers].map((worker) => ({ files: all.filter((file) => file.worker === worker) }));
  });
}

/** A cursor has a place for each worker with older matches. Whatever any worker has written since is left out. */
function streamsAt(cursor: string, directories: readonly string[]): Stream[] {
  const streams = streamsOf(directories);
  return [...new Set(cursor.split("."))].flatMap((place) => {
    const before = locateDecision("", place);
    if (!before) throw badCursor();
    // If retention has removed that file, it has removed the older ones too.
    const stream = streams.find(({ files }) => files.some(({ name }) => name === before.file.name));
    return stream
      ? [{ files: stream.files.slice(stream.files.findIndex(({ name }) => name === before.file.name)), before }]
      : [];
  });
}

/** The matching decisions of all workers, newest first. */
export async function* scanDecisions(
  directories: readonly string[],
  filters: Filters,
  scan: Scan = {},
): AsyncGenerator<Found> {
  for await (const { found } of merge(streamsOf(directories), matcherOf(filters), scan)) yield found;
}

/** `heads` has the newest match of each worker that has one left, `found` among them. */
async function* merge(
  sources: Stream[],
  matcher: Matcher,
  scan: Scan,
): AsyncGenerator<{ found: Found; heads: Found[] }> {
  const streams = sources.map((stream) => scanWorker(stream, matcher, scan));
  try {
    const heads = await Promise.all(streams.map(async (stream) => (await stream.next()).value));
    for (;;) {
      const newest = heads.reduce(
        (best, head, index) => (head && head.record.time > (heads[best]?.record.time ?? -Infinity) ? index : best),
        -1,
      );
      const found = heads[newest];
      if (!found) return;
      yield { found, heads: heads.filter((head) => head !== undefined) };
      heads[newest] = (await streams[newest]?.next())?.value;
    }
  } finally {
    await Promise.allSettled(streams.map((stream) => stream.return(undefined)));
  }
}

async function* scanWorker(
  { files, before }: Stream,
  matcher: Matcher,
  { signal, onProgress }: Scan,
): AsyncGenerator<Found, undefined> {
  for (const file of files) {
    try {
      if (
        (await stat(file.path)).mtimeMs / 1000 < matcher.since - DISORDER_S ||
        (readHeader(file)?.time ?? Infinity) > matcher.until + DISORDER_S
      )
        continue;
      for await (const block of blocksBackward(file.path, file.name === before?.file.name ? before.offset : Infinity)) {
        signal?.throwIfAborted();
        onProgress?.(block.bytes.length);
        for (const line of decisionsIn(block, matcher).reverse()) {
          if (line.record.time < matcher.since - DISORDER_S) return undefined;
          if (matcher.matches(line.record)) yield { ...line, file };
        }
      }
    } catch (error) {
      // Retention removed it meanwhile.
      if (codeOf(error) !== "ENOENT") throw error;
    }
  }
  return undefined;
}

export async function searchDecisions(
  directories: readonly string[],
  { limit = DEFAULT_PAGE_SIZE, cursor, ...filters }: Search,
  scan: Scan = {},
): Promise<Page> {
  const streams = cursor === undefined ? streamsOf(directories) : streamsAt(cursor, directories);
  const decisions: LoggedDecision[] = [];
  let bytes = 0;
  for await (const { found, heads } of merge(streams, matcherOf(filters), scan)) {
    if (decisions.length === limit || bytes > MAX_PAGE_BYTES)
      return { decisions, next: heads.map(({ file, offset, size }) => decisionId(file.name, offset + size)).join(".") };
    decisions.push(toLogged(found.record));
    bytes += found.size;
  }
  return { decisions };
}
