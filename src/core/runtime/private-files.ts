import { randomUUID } from "node:crypto";
import { chmodSync, renameSync, statSync, writeFileSync } from "node:fs";

/** Takes all rights from the group and from others, if others have any. A path that is not there is left alone. */
export function closeToOthers(path: string): void {
  const mode = statSync(path, { throwIfNoEntry: false })?.mode ?? 0;
  if (mode & 0o007) chmodSync(path, mode & 0o700);
}

/** Replaces a file whole or not at all, with one that only its owner can read. */
export function replacePrivately(path: string, text: string): void {
  const draft = `${path}.${randomUUID()}`;
  writeFileSync(draft, text, { mode: 0o600, flush: true });
  renameSync(draft, path);
}
