import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { sha256 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import type { VerifyingKey } from "../../core/keys/verifying-key.js";
import type { TokenCheck, TokenChecker } from "./check-tokens.js";
import { decisionId, HASH_SUFFIX_LENGTH, type DecisionRecord, type HeaderRecord, type LogFile } from "./format.js";
import { blocksForward, linesOf } from "./lines.js";
import { verifyCheckpoint } from "./log-key.js";
import { parseRecord, readHeader, type TokenReader } from "./read.js";

const ATTEMPTS = 4;
const WRITE_MS = 50;
const CHECKPOINT_OVERHEAD = '{"type":"checkpoint","jws":""'.length + HASH_SUFFIX_LENGTH;

export interface Verifying {
  /** The log's public keys. */
  keys: readonly VerifyingKey[];
  tokens: TokenReader;
  checker: TokenChecker;
  onProgress?: (bytes: number) => void;
}

export interface FileReport {
  decisions: number;
  /** The first thing that is wrong, with its line. Nothing after it was read. */
  problem?: string;
  /** Undefined unless a checkpoint signs it. */
  header: HeaderRecord | undefined;
  /** Where each record after the last checkpoint starts. */
  unsigned: number[];
  keptFrom: number;
  /** The most workers that the service says it started with. */
  workers: number;
  /** Where the last whole line ends, and whether part of a line follows. */
  size: number;
  torn: boolean;
}

/** Checks one file's hash chain, its signature and its tokens. */
export async function verifyFile(file: LogFile, verifying: Verifying): Promise<FileReport> {
  for (let attempt = 1; ; attempt++) {
    const sizeAtStart = statSync(file.path).size;
    const report = await verifyOnce(file, verifying);
    report.torn = report.problem === undefined && report.size < sizeAtStart;
    if (report.unsigned.length === 0 || attempt === ATTEMPTS) return report;
    // A running service may have been half way through a write.
    await sleep(WRITE_MS);
    if (statSync(file.path).size === sizeAtStart) return report;
  }
}

async function verifyOnce(file: LogFile, { keys, tokens, checker, onProgress }: Verifying): Promise<FileReport> {
  const header = readHeader(file);
  const report: FileReport = {
    decisions: 0,
    header: undefined,
    unsigned: [],
    keptFrom: 1,
    workers: 0,
    size: 0,
    torn: false,
  };
  const chains = new Map<string, TokenCheck>();
  let hash = header?.previous?.hash ?? "";
  let line = 0;
  let last: { jws: string; size: number; hash: string; line: number } | undefined;

  const findChainFault = async (record: DecisionRecord): Promise<string | undefined> => {
    if (!record.chain_at) return record.allow ? "an allow has no chain" : undefined;
    const id = record.chain.at(-1) ?? "";
    const check = chains.get(id) ?? (await checker.check(tokens.tokensOf(file, record)));
    chains.set(id, check);
    return check.fault ?? (record.allow ? check.underivable : undefined);
  };

  try {
    for await (const block of blocksForward(file.path)) {
      for (const { bytes, offset } of linesOf(block)) {
        line++;
        const record = parseRecord(bytes);
        const expected = sha256(Buffer.concat([Buffer.from(hash), bytes.subarray(0, -HASH_SUFFIX_LENGTH)]));
        if (!record || bytes.toString("latin1", bytes.length - HASH_SUFFIX_LENGTH) !== `,"hash":"${expected}"}`) {
          throw new InputError(
            bytes.at(-1) === 13
              ? "its line endings were changed to CRLF; copy a log as binary"
              : "a record was altered, or one before it removed or moved",
          );
        }
        if ((record.type === "header") !== (offset === 0) || (record.type === "header" && record.file !== file.name))
          throw new InputError("the file does not start with its own header");
        report.unsigned.push(offset);
        if (record.type === "checkpoint") {
          // Nothing signs the last one's own line, so it may hold nothing else.
          if (bytes.length !== CHECKPOINT_OVERHEAD + record.jws.length)
            throw new InputError("a checkpoint was altered");
          last = { jws: record.jws, size: offset, hash, line };
          report.unsigned.length = 0;
        } else if (record.type === "decision") {
          if (record.decision_id !== decisionId(file.name, offset))
            throw new InputError("a decision is not where it was written");
          const fault = await findChainFault(record);
          if (fault !== undefined) throw new InputError(fault);
          report.decisions++;
        } else if (record.type === "configuration") {
          report.workers = Math.max(report.workers, record.workers);
        }
        hash = expected;
        report.size = offset + bytes.length + 1;
      }
      onProgress?.(block.bytes.length);
    }
    if (!last) return report;
    // The hash that the last checkpoint signs covers every earlier one.
    line = last.line;
    const signed = await verifyCheckpoint(last.jws, keys);
    if (signed.file !== file.name || signed.size !== last.size || signed.hash !== last.hash)
      throw new InputError("a checkpoint does not sign the records before it, so they were altered");
    return { ...report, header, keptFrom: signed.kept_from };
  } catch (error) {
    // A TypeError is a forged record that lacks a member.
    if (!(error instanceof InputError || error instanceof TypeError)) throw error;
    return { ...report, unsigned: [], problem: `${file.name}.jsonl:${line}: ${error.message}` };
  }
}
