import { FileVerifier, type FileTask, type VerifiedFile } from "./file-verifier.js";

const verifier = new FileVerifier();

export default (task: FileTask): Promise<VerifiedFile> => verifier.verify(task);
