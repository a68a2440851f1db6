import { stat } from "node:fs/promises";
import type { LoggedDecision } from "../../core/api/types.js";
import { codeOf, InputError, withSubject } from "../../core/base/errors.js";
import { parseTime } from "../../core/base/time.js";
import { listLogFiles, locateDecision, type DecisionRecord, type LogFile } from "./format.js";
import { blocksBackward, linesOf } from "./lines.js";
import { parseRecord, readHeader } from "./read.js";
import { toLogged, type Filters, type Page, type Scan, type Search } from "./reader.js";

/** Records are in the order of their writing, which a decision that waited for the store can trail by a little. */
const DISORDER_S = 10;
const MAX_PAGE_BYTES = 16 << 20;

export interface Found {
  file: LogFile;
  record: DecisionRecord;
  offset: number;
  size: number;
}

interface Matcher {
  since: number;
  until: number;
  /** Bytes that every matching line has, so that most lines are never parsed. */
  needles: Buffer[];
  matches(record: DecisionRecord): boolean;
}

function matcherOf(filters: Filters): Matcher {
  const { principal, agent, task, code, decision, token } = filters;
  const [since, until] = (["since", "until"] as const).map(
    (name) => filters[name] && withSubject(name, () => parseTime(filters[name] ?? "")),
  );
  const range = {
    since: typeof since === "number" ? since : -Infinity,
    until: typeof until === "number" ? until : Infinity,
  };
  const texts = [token, task, agent, code, principal]
    .filter((text) => text !== undefined)
    .map((text) => JSON.stringify(text));
  if (decision) texts.push(`"allow":${decision === "allow"}`);
  return {
    ...range,
    needles: [...texts, '{"type":"decision"'].map((text) => Buffer.from(text)),
    matches: (record) =>
      record.time >= range.since &&
      record.time <= range.until &&
      (decision === undefined || record.allow === (decision === "allow")) &&
      (principal === undefined || record.principal === principal) &&
      (agent === undefined || record.agents?.includes(agent) === true) &&
      (task === undefined || record.task.id === task) &&
      (token === undefined || record.chain.includes(token)) &&
      (code === undefined || record.reasons.some((reason) => reason.code === code)),
  };
}

/** One worker's files in one directory, newest first: its decisions are in order of time. */
interface Stream {
  files: LogFile[];
  /** The id of a decision to continue before. */
  before: string | undefined;
}

function streamsOf(directories: readonly string[], before: readonly string[]): Stream[] {
  return directories.flatMap((directory) => {
    const all = listLogFiles(directory).reverse();
    const starts = before.map((id) => ({ id, file: locateDecision(directory, id)?.file }));
    if (starts.some(({ file }) => !file)) throw new InputError("cursor is not the next of an earlier page");
    return [...new Set(all.map(({ worker }) => worker))].map((worker) => {
      const files = all.filter((file) => file.worker === worker);
      // Retention may have removed the cursor's file. With several directories, only that file tells whose it is.
      const isOwn = (file: LogFile | undefined): boolean =>
        file?.worker === worker && (directories.length === 1 || files.some(({ name }) => name === file.name));
      return { files, before: starts.find(({ file }) => isOwn(file))?.id };
    });
  });
}

/** The matching decisions of all workers, newest first. */
export function scanDecisions(
  directories: readonly string[],
  filters: Filters,
  scan: Scan = {},
): AsyncGenerator<Found> {
  return merge(streamsOf(directories, []), matcherOf(filters), scan);
}

async function* merge(sources: Stream[], matcher: Matcher, scan: Scan): AsyncGenerator<Found> {
  const streams = sources.map(({ files, before }) =>
    scanWorker(files, before === undefined ? undefined : locateDecision("", before), matcher, scan),
  );
  try {
    const heads = await Promise.all(streams.map(async (stream) => (await stream.next()).value));
    for (;;) {
      const newest = heads.reduce(
        (best, head, index) => (head && head.record.time > (heads[best]?.record.time ?? -Infinity) ? index : best),
        -1,
      );
      const found = heads[newest];
      if (!found) return;
      yield found;
      heads[newest] = (await streams[newest]?.next())?.value;
    }
  } finally {
    await Promise.allSettled(streams.map((stream) => stream.return(undefined)));
  }
}

async function* scanWorker(
  files: LogFile[],
  start: ReturnType<typeof locateDecision>,
  matcher: Matcher,
  { signal, onProgress }: Scan,
): AsyncGenerator<Found, undefined> {
  const hasNeedles = (bytes: Buffer): boolean => matcher.needles.every((needle) => bytes.includes(needle));
  for (const file of files) {
    if (start && (file.number - start.file.number || file.name.localeCompare(start.file.name)) > 0) continue;
    try {
      if (
        (await stat(file.path)).mtimeMs / 1000 < matcher.since - DISORDER_S ||
        (readHeader(file)?.time ?? Infinity) > matcher.until + DISORDER_S
      )
        continue;
      for await (const block of blocksBackward(file.path, file.name === start?.file.name ? start.offset : Infinity)) {
        signal?.throwIfAborted();
        onProgress?.(block.bytes.length);
        if (!hasNeedles(block.bytes)) continue;
        for (const { bytes, offset } of linesOf(block).reverse()) {
          const record = hasNeedles(bytes) ? parseRecord(bytes) : undefined;
          if (record?.type !== "decision") continue;
          if (record.time < matcher.since - DISORDER_S) return undefined;
          if (matcher.matches(record)) yield { file, record, offset, size: bytes.length };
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
  { limit = 50, cursor, ...filters }: Search,
  scan: Scan = {},
): Promise<Page> {
  const streams = streamsOf(directories, cursor?.split(".") ?? []);
  const positions = streams.map(({ before }) => before);
  const decisions: LoggedDecision[] = [];
  let bytes = 0;
  for await (const { file, record, size } of merge(streams, matcherOf(filters), scan)) {
    if (decisions.length === limit || bytes > MAX_PAGE_BYTES)
      return { decisions, next: positions.filter((id) => id !== undefined).join(".") };
    decisions.push(toLogged(record));
    positions[streams.findIndex(({ files }) => files.includes(file))] = record.decision_id;
    bytes += size;
  }
  return { decisions };
}
