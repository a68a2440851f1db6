import { readVerifyingKeys } from "../../core/keys/parse-keys.js";
import type { PastRevocation, Store } from "../state/store.js";
import { listLogFiles, logDirectory, type LogFile } from "./format.js";
import { blocksForward, linesOf } from "./lines.js";
import { publicLogKeyPath } from "./log-key.js";
import { parseRecord } from "./read.js";
import { signedEndOf } from "./resume.js";

const STARTS = ['{"type":"revocation"', '{"type":"lift"'].map((text) => Buffer.from(text));

export interface Recovery {
  restored: number;
  /** The ids of revocations that the store lacks, and whose records are in no file that is still here. */
  unrecoverable: string[];
}

/**
 * Puts back the revocations that the log has and the store lacks, as after a restore from a backup. Each worker's last
 * checkpoint names its last revocation, so the whole log is read only if one of those is missing.
 */
export async function recoverRevocations(stateDir: string, store: Store): Promise<Recovery> {
  const files = listLogFiles(logDirectory(stateDir));
  const keys = files.length > 0 ? readVerifyingKeys(publicLogKeyPath(stateDir)) : [];
  const missing: string[] = [];
  for (const worker of new Set(files.map((file) => file.worker))) {
    const end = await signedEndOf(
      files.filter((file) => file.worker === worker),
      keys,
    );
    const id = end?.checkpoint.last_revocation;
    if (id !== undefined && !(await store.hasHad(id))) missing.push(id);
  }
  if (missing.length === 0) return { restored: 0, unrecoverable: [] };
  const logged = await readRevocations(files);
  return {
    restored: await store.restore(logged),
    unrecoverable: missing.filter((id) => !logged.some((past) => past.id === id)),
  };
}

/** Oldest first. */
async function readRevocations(files: readonly LogFile[]): Promise<PastRevocation[]> {
  const made: (PastRevocation & { time: number })[] = [];
  const lifted = new Set<string>();
  const mayHold = (bytes: Buffer): boolean => STARTS.some((start) => bytes.includes(start));
  for (const file of files) {
    for await (const block of blocksForward(file.path)) {
      for (const { bytes } of mayHold(block.bytes) ? linesOf(block) : []) {
        const record = mayHold(bytes) ? parseRecord(bytes) : undefined;
        if (record?.type === "lift") lifted.add(record.id);
        else if (record?.type === "revocation")
          made.push({
            id: record.revocation.id,
            client: record.client,
            body: JSON.stringify(record.revocation),
            time: record.time,
          });
      }
    }
  }
  return made
    .sort((a, b) => a.time - b.time)
    .map(({ id, client, body }) => ({ id, client, body: lifted.has(id) ? null : body }));
}
