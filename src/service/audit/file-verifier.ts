import { codeOf } from "../../core/base/errors.js";
import type { VerifyingKey } from "../../core/keys/verifying-key.js";
import { TokenChecker } from "./check-tokens.js";
import type { LogFile } from "./format.js";
import { TokenReader } from "./read.js";
import { verifyFile, type FileReport } from "./verify-file.js";

export interface FileTask {
  file: LogFile;
  /** The log's public keys. */
  keys: readonly VerifyingKey[];
}

/** Plain data, so that it can come from another thread. */
export interface VerifiedFile {
  /** Undefined if the file is gone. Retention may remove one at any moment. */
  report: FileReport | undefined;
  /** As in `TokenChecker`. What an earlier file had too may be left out. */
  unchecked: string[];
  issuerKeys: [string, string][];
}

/** Verifies files one after another, and checks a signature once for all of them. */
export class FileVerifier {
  readonly #checker = new TokenChecker();

  async verify({ file, keys }: FileTask, onProgress?: (bytes: number) => void): Promise<VerifiedFile> {
    const checker = this.#checker;
    let report: FileReport | undefined;
    try {
      report = await verifyFile(file, { keys, checker, tokens: new TokenReader(), onProgress });
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw error;
    }
    return { report, unchecked: checker.unchecked.splice(0), issuerKeys: [...checker.issuerKeys] };
  }
}
