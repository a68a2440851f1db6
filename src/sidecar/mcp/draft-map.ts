import { Document, isMap, type Pair, type Scalar } from "yaml";
import { quote, Unavailable } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import type { ResourceSpec } from "../../sdk/guard/tool-spec.js";
import { digestOf, listDefinitions, type Ask, type Definition } from "../../sdk/mcp/definitions.js";
import { CODES, errorFor, isRequest, isResponse, META, type Members } from "../../sdk/mcp/messages.js";
import { OpenRequests } from "../../sdk/mcp/open-requests.js";
import type { ToolMap } from "../../sdk/mcp/tool-map.js";
import type { OpenUpstream } from "./upstream.js";

const HANDSHAKE_REVISION = "2025-11-25";
const STATELESS_REVISION = "2026-07-28";
/** Some servers list a tool only for a client that can answer it. */
const CAPABILITIES = { roots: {}, sampling: {}, elicitation: {} };
const clientInfo = { name: "hopgate", version: "1" };

const HEADER = ` A draft: read each entry before you use it, and remove the tools that no task should have.
 Each tool has a scope of its own, which a chain must grant. Resources are guessed from the arguments' names, and a
 path is taken to be both read and written. The comments are the server's own words.`;

export interface ServerTools {
  server: string;
  definitions: Definition[];
}

const nameIn = (info: unknown): string => (isRecord(info) && typeof info.name === "string" ? info.name : "server");

async function greet(
  ask: Ask,
  notify: (method: string) => Promise<void>,
): Promise<{ server: string; params: Members }> {
  const greeting = { protocolVersion: HANDSHAKE_REVISION, capabilities: CAPABILITIES, clientInfo };
  const welcome = await ask("initialize", greeting).catch((error: unknown) => error as Error);
  if (!(welcome instanceof Error)) {
    await notify("notifications/initialized");
    return { server: nameIn(welcome.serverInfo), params: {} };
  }
  const _meta = {
    [`${META}protocolVersion`]: STATELESS_REVISION,
    [`${META}clientInfo`]: clientInfo,
    [`${META}clientCapabilities`]: CAPABILITIES,
  };
  const discovered = await ask("server/discover", { _meta }).catch(() => Promise.reject(welcome));
  return { server: nameIn(isRecord(discovered._meta) && discovered._meta[`${META}serverInfo`]), params: { _meta } };
}

/** Asks a server for its tools, in whichever revision it speaks, and calls none. */
export async function readServerTools(
  openUpstream: OpenUpstream,
  timeoutMs: number,
  report: (text: string) => void,
): Promise<ServerTools> {
  const open = new OpenRequests();
  const upstream = openUpstream({
    onMessage(message) {
      if (isResponse(message)) open.settle(message);
      else if (isRequest(message))
        upstream
          .send(errorFor(message.id, CODES.methodNotFound, "This client only lists tools"))
          .catch(() => undefined);
    },
    onGarbage: (cause) => report(`the MCP server ${cause}`),
    onEnd: (cause) => open.failAll(cause),
  });
  const ask: Ask = (method, params) => open.ask((request) => upstream.send(request), method, params, timeoutMs);
  try {
    const { server, params } = await greet(ask, (method) => upstream.send({ jsonrpc: "2.0", method }));
    const { all: definitions } = await listDefinitions(ask, params);
    const names = definitions.map(({ name }) => name);
    if (new Set(names).size < names.length) throw new Unavailable("The MCP server lists two tools of one name");
    return { server, definitions };
  } finally {
    await upstream.close();
  }
}

const wordsOf = (name: string): string[] =>
  name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .toLowerCase()
    .split(/[^a-z0-9]+/)
    .filter(Boolean);

const asSegment = (name: string): string =>
  wordsOf(name)
    .join("_")
    .replace(/^(?![a-z])/, "x");

/** The schemas of the strings that an argument may be, or be a list of. Python writes an optional one as `anyOf`. */
function stringsIn(schema: unknown): Members[] {
  if (!isRecord(schema)) return [];
  const within = [schema.items, schema.anyOf, schema.oneOf].flat().flatMap(stringsIn);
  return [schema.type].flat().includes("string") ? [schema, ...within] : within;
}

function guessResource(name: string, schema: unknown): ResourceSpec | undefined {
  const strings = stringsIn(schema);
  if (strings.length === 0) return undefined;
  const word = wordsOf(name).at(-1) ?? "";
  if (/^(url|endpoint)s?$/.test(word) || strings.some(({ format }) => format === "uri")) return "net:egress";
  const isPath =
    /^(paths?|files?|filenames?|dirs?|directory|directories|folders?|attachments?|source|destination|cwd)$/.test(word);
  return isPath ? ["fs:read", "fs:write"] : undefined;
}

function draftEntry(definition: Definition, scope: string): ToolMap["tools"][string] {
  const { properties } = isRecord(definition.inputSchema) ? definition.inputSchema : {};
  const guesses = Object.entries(isRecord(properties) ? properties : {}).flatMap(([name, schema]) => {
    const guess = guessResource(name, schema);
    return guess ? [[name, guess] as const] : [];
  });
  return { scope, ...(guesses.length > 0 && { resources: Object.fromEntries(guesses) }), digest: digestOf(definition) };
}

export function draftMap({ server, definitions }: ServerTools): ToolMap {
  const taken = new Set<string>();
  const entries = definitions.map((definition, index) => {
    // Under `mcp.`, so that a server cannot name itself into a scope that means something else.
    const plain = `mcp.${asSegment(server)}.${asSegment(definition.name)}`;
    const scope = taken.has(plain) ? `${plain}-${index}` : plain;
    taken.add(scope);
    return [definition.name, draftEntry(definition, scope)] as const;
  });
  return { version: 1, tools: Object.fromEntries(entries) };
}

/** As YAML, with each tool's description and arguments above it. */
export function formatDraft(map: ToolMap, { definitions }: ServerTools): string {
  const document = new Document(map, { aliasDuplicateObjects: false });
  document.commentBefore = HEADER;
  const tools = document.get("tools");
  const byName = new Map(definitions.map((definition) => [definition.name, definition]));
  for (const { key } of isMap(tools) ? (tools.items as Pair<Scalar<string>>[]) : []) {
    const { description = "", inputSchema } = byName.get(key.value) as Definition;
    const names = isRecord(inputSchema) && isRecord(inputSchema.properties) ? Object.keys(inputSchema.properties) : [];
    key.commentBefore = ` ${quote(description, 110)}\n Arguments: ${quote(names, 400)}`;
  }
  return document.toString({ lineWidth: 120 });
}
