import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { Tinypool } from "tinypool";
import { FileVerifier, type FileTask, type VerifiedFile } from "./file-verifier.js";

/** With less than this to do, a thread takes longer to start than it saves. */
const BYTES_FOR_A_THREAD = 4 << 20;

const sizeOf = ({ file }: FileTask): number => statSync(file.path, { throwIfNoEntry: false })?.size ?? 0;

/** Each file can be checked without the others, so a large log uses every core. The results are in the order of `tasks`. */
export async function verifyFiles(tasks: FileTask[], onProgress?: (bytes: number) => void): Promise<VerifiedFile[]> {
  const bytes = tasks.reduce((sum, task) => sum + sizeOf(task), 0);
  const threads = Math.min(availableParallelism(), tasks.length, Math.floor(bytes / BYTES_FOR_A_THREAD));
  if (threads < 2) {
    const verifier = new FileVerifier();
    const results: VerifiedFile[] = [];
    for (const task of tasks) results.push(await verifier.verify(task, onProgress));
    return results;
  }
  const filename = new URL("verifier-thread.js", import.meta.url).href;
  const pool = new Tinypool({ filename, minThreads: threads, maxThreads: threads });
  const verify = async (task: FileTask): Promise<VerifiedFile> => {
    const result = (await pool.run(task)) as VerifiedFile;
    onProgress?.(sizeOf(task));
    return result;
  };
  return Promise.all(tasks.map(verify)).finally(() => pool.destroy());
}
