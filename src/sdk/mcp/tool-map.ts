import { fileURLToPath } from "node:url";
import { messageOf } from "../../core/base/errors.js";
import { readText } from "../../core/base/files.js";
import { isRecord } from "../../core/base/json.js";
import type { Problem } from "../../core/base/schema-errors.js";
import { anything, closed, mapOf, object, oneOf, optional } from "../../core/base/schema.js";
import { parseYaml } from "../../core/base/yaml-file.js";
import { readToolSpec, type Tool, type ToolSpec } from "../guard/tool-spec.js";
import { isProtocols } from "./methods.js";

type LiteralSpec = Omit<ToolSpec, "resource" | "as">;

/** What each of a server's tools and methods does. Whatever it leaves out is refused. */
export interface ToolMap {
  version?: 1;
  /** With a `digest`, as `hopgate mcp map` prints it, a tool is refused once its definition changes. */
  tools: Record<string, LiteralSpec & { digest?: string }>;
  /** Such as `resources/read`. A method's parameters are its arguments. */
  methods?: Record<string, string | LiteralSpec>;
}

export interface MappedTool extends Tool {
  digest?: string;
}

export interface CheckedMap {
  tools: ReadonlyMap<string, MappedTool>;
  methods: ReadonlyMap<string, MappedTool>;
}

export const SHIPPED_MAPS = ["filesystem"];

const MapSchema = object(
  { version: optional(oneOf([1])), tools: mapOf(anything()), methods: optional(mapOf(anything())) },
  closed,
);

function readLiteralSpec(name: string, spec: unknown): Tool {
  if (isRecord(spec) && "resource" in spec) throw new TypeError("a server takes no list of matches; use resources");
  return readToolSpec(spec, name);
}

function readTool(name: string, entry: unknown): MappedTool {
  if (!isRecord(entry)) return readLiteralSpec(name, entry);
  const { digest, ...spec } = entry;
  if (digest !== undefined && (typeof digest !== "string" || !/^sha256:[\w-]{43}$/.test(digest)))
    throw new TypeError("its digest must be one that hopgate mcp map printed");
  return { ...readLiteralSpec(name, spec), digest };
}

function readMethod(name: string, entry: unknown): MappedTool {
  if (isProtocols(name)) throw new TypeError("the guard handles this method itself; leave it out");
  return readLiteralSpec(name, typeof entry === "string" ? { scope: entry } : entry);
}

function sourceOf(map: string | ToolMap): [name: string, text: string] {
  if (typeof map !== "string") return ["tools", JSON.stringify(map ?? null)];
  const path = SHIPPED_MAPS.includes(map) ? fileURLToPath(new URL(`maps/${map}.yaml`, import.meta.url)) : map;
  return [path, readText(path)];
}

/** `map` is a map, its YAML or JSON file, or the name of a shipped one. Throws every fault in it, each with its line. */
export function loadToolMap(map: string | ToolMap): CheckedMap {
  const file = parseYaml(...sourceOf(map), MapSchema);
  file.refuse(file.problems);
  const problems: Problem[] = [];
  const readSection = (section: "tools" | "methods", read: typeof readTool): Map<string, MappedTool> => {
    const entries = new Map<string, MappedTool>();
    for (const [name, entry] of Object.entries(file.value[section] ?? {})) {
      try {
        entries.set(name, read(name, entry));
      } catch (error) {
        problems.push({ path: [section, name], message: `cannot be used: ${messageOf(error)}` });
      }
    }
    return entries;
  };
  const checked = { tools: readSection("tools", readTool), methods: readSection("methods", readMethod) };
  file.refuse(problems);
  return checked;
}
