import { statSync } from "node:fs";
import { sha256 } from "../common/encoding.js";
import { InputError } from "../common/errors.js";
import type { VerifyingKey } from "../keys/verifying-key.js";
import type { TokenCheck, TokenChecker } from "./check-tokens.js";
import { decisionId, HASH_SUFFIX_LENGTH, type DecisionRecord, type LogFile, type Position } from "./format.js";
import { blocksForward, linesOf } from "./lines.js";
import { verifyCheckpoint } from "./log-key.js";
import { parseRecord, readHeader, type TokenReader } from "./read.js";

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
  previous: Position | null;
  /** How many bytes a checkpoint in this file has signed. */
  sealedSize: number;
  /** Where each decision after that starts. */
  unsealed: number[];
  keptFrom: number;
  /** It ends in part of a line. */
  torn: boolean;
}

/** Checks one file's hash chain, its checkpoints and its tokens. */
export async function verifyFile(file: LogFile, { keys, tokens, checker, onProgress }: Verifying): Promise<FileReport> {
  const header = readHeader(file);
  const report: FileReport = {
    decisions: 0,
    previous: header?.previous ?? null,
    sealedSize: 0,
    unsealed: [],
    keptFrom: 1,
    torn: false,
  };
  const sizeAtStart = statSync(file.path).size;
  const chains = new Map<string, TokenCheck>();
  let [hash, size, line] = [header?.previous?.hash ?? "", 0, 0];

  const checkChain = async (record: DecisionRecord): Promise<TokenCheck> => {
    const check = await checker.check(tokens.tokensOf(file, record));
    chains.set(record.chain.at(-1) ?? "", check);
    return check;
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
              : "a record was changed, or one before it removed or moved",
          );
        }
        if ((record.type === "header") !== (offset === 0) || (record.type === "header" && record.file !== file.name))
          throw new InputError("the file does not start with its own header");
        if (record.type === "checkpoint") {
          const signed = await verifyCheckpoint(record.jws, keys);
          if (signed.file !== file.name || signed.size !== offset || signed.hash !== hash)
            throw new InputError("a checkpoint does not sign the records before it");
          Object.assign(report, { sealedSize: offset, unsealed: [], keptFrom: signed.kept_from });
        } else if (record.type === "decision") {
          if (report.sealedSize === 0 || record.decision_id !== decisionId(file.name, offset))
            throw new InputError("a decision is not where it was written");
          const check = record.chain_at && (chains.get(record.chain.at(-1) ?? "") ?? (await checkChain(record)));
          const fault = check
            ? (check.fault ?? (record.allow ? check.underivable : undefined))
            : record.allow
              ? "an allow has no chain"
              : undefined;
          if (fault !== undefined) throw new InputError(fault);
          report.decisions++;
          report.unsealed.push(offset);
        }
        [hash, size] = [expected, offset + bytes.length + 1];
      }
      onProgress?.(block.bytes.length);
    }
    report.torn = size < sizeAtStart;
  } catch (error) {
    // A TypeError is a forged record that lacks a member.
    if (!(error instanceof InputError || error instanceof TypeError)) throw error;
    report.problem = `${file.name}.jsonl:${line}: ${error.message}`;
  }
  return report;
}
