import { promisify } from "node:util";
import { brotliCompress, brotliDecompress, constants } from "node:zlib";
import { linesOf, type Block } from "../audit/lines.js";
import { parseRecord } from "../audit/read.js";
import { minuteOf, type Tallies } from "../audit/tally.js";
import { addTerms } from "./terms.js";

/** A search reads a whole block for each match. */
const BLOCK_BYTES = 256 << 10;
/** The most that two decisions of one block are apart, so that a range of times is a range of the index. */
export const BLOCK_SPAN_S = 60;

const TOKEN_START = Buffer.from('{"type":"token"');

/** Whole lines of one file, as the shared log keeps them. */
export interface IndexedBlock extends Block {
  /** Of its decisions. Infinite if it has none. */
  firstTime: number;
  lastTime: number;
  terms: Set<number>;
}

export const compress = (bytes: Buffer): Promise<Buffer> =>
  promisify(brotliCompress)(bytes, { chunkSize: BLOCK_BYTES, params: { [constants.BROTLI_PARAM_QUALITY]: 0 } });
export const decompress = (bytes: Buffer): Promise<Buffer> =>
  promisify(brotliDecompress)(bytes, { chunkSize: BLOCK_BYTES });

/** Cuts lines into blocks, and counts their decisions into `tallies`. */
export function* indexBlocks(whole: Block, tallies: Tallies): Generator<IndexedBlock> {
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
    const record =
      TOKEN_START.compare(bytes, 0, Math.min(bytes.length, TOKEN_START.length)) === 0 ? undefined : parseRecord(bytes);
    const decision = record?.type === "decision" ? record : undefined;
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
