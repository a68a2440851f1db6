import { posix } from "node:path";
import { InputError } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { parseStrictJson } from "../../core/base/strict-json.js";
import { parseYamlData } from "../../core/base/yaml-data.js";
import type { Files } from "./source.js";

/** As JSON. In WASM it takes up to twenty times that, of 256 MiB. */
const MAX_DATA_BYTES = 8 << 20;
const RESERVED = ["hopgate", "settings"];

function merged(known: unknown, added: unknown, path: string, file: string): unknown {
  if (known === undefined) return added;
  if (!isRecord(known) || !isRecord(added)) throw new InputError(`${file}: another data file has ${path} too`);
  const members = new Map(Object.entries(known));
  for (const [name, value] of Object.entries(added))
    members.set(name, merged(members.get(name), value, `${path}.${name}`, file));
  return Object.fromEntries(members);
}

/** The document that data files make. As in OPA, `inventory/data.json` is `data.inventory`. */
export function loadData(files: Files): object {
  let data: unknown = {};
  let bytes = 0;
  for (const [file, text] of files) {
    const value = file.endsWith(".json") ? parseStrictJson(file, text) : parseYamlData(file, text);
    bytes += Buffer.byteLength(JSON.stringify(value));
    if (bytes > MAX_DATA_BYTES)
      throw new InputError(`${file}: the data is larger than ${MAX_DATA_BYTES >> 20} MiB in all`);
    const folders = posix
      .dirname(file)
      .split("/")
      .filter((folder) => folder !== ".");
    const placed = folders.reduceRight((inner, folder) => ({ [folder]: inner }), value);
    if (!isRecord(placed)) throw new InputError(`${file}: at the top of the directory, it must be an object`);
    const taken = RESERVED.find((name) => Object.hasOwn(placed, name));
    if (taken) throw new InputError(`${file}: data.${taken} is hopgate's own; use another name`);
    data = merged(data, placed, "data", file);
  }
  return data as object;
}
