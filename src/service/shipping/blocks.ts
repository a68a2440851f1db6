import { promisify } from "node:util";
import { brotliCompress, brotliDecompress, constants } from "node:zlib";
import { linesOf, type Block } from "../audit/lines.js";
import { parseRecord } from "../audit/read.js";
import type { DecisionSummary } from "../audit/recent-decisions.js";
import { minuteOf, type Tallies } from "../audit/tally.js";
import { addTerms } from "./terms.js";

/** A search reads a whole block for each match. */
const BLOCK_BYTES = 256 << 10;
/** The most that two decisions of one block are apart, so that a range of times is a range of the index. */
export const BLOCK_SPAN_S = 60;

const DECISION_START = Buffer.from('{"type":"decision"');

/** Whole lines of one file, as the shared log keeps them. */
export interface IndexedBlock extends Block {
  /** Of its decisions. Infinite if it has none. */
  firstTime: number;
  lastTime: number;
  terms: Set<number>;
}

const FASTEST = { [constants.BROTLI_PARAM_QUALITY]: 0, [constants.BROTLI_PARAM_LGWIN]: Math.log2(BLOCK_BYTES) };

export const compress = (bytes: Buffer): Promise<Buffer> =>
  promisify(brotliCompress)(bytes, { chunkSize: BLOCK_BYTES / 4, params: FASTEST });
export const decompress = (bytes: Buffer): Promise<Buffer> =>
  promisify(brotliDecompress)(bytes, { chunkSize: BLOCK_BYTES });

function parseDecision(line: Buffer): DecisionSummary | undefined {
  const isDecision = DECISION_START.equals(line.subarray(0, DECISION_START.length));
  const record = isDecision ? parseRecord(line) : undefined;
  return record?.type === "decision" ? record : undefined;
}

/** Cuts lines into blocks, and counts their decisions into `tallies`. */
export function* indexBlocks(
  whole: Block,
  tallies: Tallies,
  knownAt: (offset: number) => DecisionSummary | undefined,
): Generator<IndexedBlock> {
  const begin = (offset: number): Omit<IndexedBlock, "bytes"> => ({
    offset,
    firstTime: Infinity,
    lastTime: -Infinity,
    terms: new Set(),
  });
  let block = begin(whole.offset);
  const endAt = (end: number): IndexedBlock => ({
    ...block,
    bytes: whole.bytes.subarray(block.offset - whole.offset, end - whole.offset),
  });
  for (const { bytes, offset } of linesOf(whole)) {
    const decision = knownAt(offset) ?? parseDecision(bytes);
    const isApart =
      decision && (decision.time - block.firstTime > BLOCK_SPAN_S || block.lastTime - decision.time > BLOCK_SPAN_S);
    if (isApart || offset - block.offset >= BLOCK_BYTES) {
      yield endAt(offset);
      block = begin(offset);
    }
    if (!decision) continue;
    block.firstTime = Math.min(block.firstTime, decision.time);
    block.lastTime = Math.max(block.lastTime, decision.time);
    addTerms(decision, block.terms);
    tallies.at(minuteOf(decision.time)).count(decision);
  }
  yield endAt(whole.offset + whole.bytes.length);
}
