import { chmodSync, chownSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { isSeq, parseDocument, type Document } from "yaml";
import { InputError, withSubject } from "../../core/base/errors.js";
import { readText } from "../../core/base/files.js";
import { loadConfig } from "./load.js";

/** Changes the configuration and keeps its comments. The file is replaced only by one that loads. */
export function editConfig(path: string, edit: (document: Document) => void): void {
  const text = readText(path);
  const document = parseDocument(text.replace(/\r\n?/g, "\n"), { merge: true });
  withSubject(`${path} cannot be edited`, () => edit(document));
  const edited = /^\s*\{\s*"/.test(text)
    ? `${JSON.stringify(document.toJS(), null, 2)}\n`
    : document.toString({ lineWidth: 0, flowCollectionPadding: false });

  // The draft is beside the name that was given, since the paths in it are relative to that.
  const draft = `${path}.part`;
  const target = realpathSync(path);
  const { mode, uid, gid } = statSync(target);
  try {
    writeFileSync(draft, text.includes("\r\n") ? edited.replaceAll("\n", "\r\n") : edited, {
      mode: 0o600,
      flush: true,
    });
    loadConfig(draft);
    if (process.getuid?.() === 0) chownSync(draft, uid, gid);
    chmodSync(draft, mode);
    renameSync(draft, target);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Adds an entry, on a line of its own, to a list at the top of the configuration. */
export function append(document: Document, section: string, entry: object): void {
  const list: unknown = document.get(section) ?? document.createNode([]);
  if (!isSeq(list)) throw new InputError(`its ${section} is not written out as a list`);
  if (list.items.length === 0) list.flow = false;
  list.add(document.createNode(entry, { flow: true }));
  document.set(section, list);
}
