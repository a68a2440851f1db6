import { sha256 } from "../../core/base/encoding.js";
import { Unavailable } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { jcs } from "../../core/keys/jcs.js";
import { META, metaOf, type Members, type Request } from "./messages.js";

const MAX_PAGES = 1000;
/** A server need not say that its tools changed. */
const MAX_AGE_MS = 5000;

/** A tool as its server describes it. */
export type Definition = Members & { name: string };

export type Ask = (method: string, params: Members) => Promise<Members>;

export const digestOf = (definition: Definition): string => `sha256:${sha256(jcs(definition))}`;

export function definitionsIn({ tools }: Members): Definition[] {
  if (!Array.isArray(tools)) throw new Unavailable("The MCP server's answer to tools/list has no list of tools");
  return tools.filter((tool): tool is Definition => isRecord(tool) && typeof tool.name === "string");
}

/** Every page of `tools/list`, and for how long the server says that it holds. */
export async function listDefinitions(ask: Ask, params: Members): Promise<{ all: Definition[]; ttlMs: number }> {
  const pages: Members[] = [];
  let cursor: unknown;
  do {
    if (pages.length === MAX_PAGES)
      throw new Unavailable(`The MCP server's tools/list has more than ${MAX_PAGES} pages`);
    const page = await ask("tools/list", cursor ? { ...params, cursor } : params);
    pages.push(page);
    cursor = page.nextCursor;
  } while (cursor);
  const lifetimes = pages.map(({ ttlMs }) => (typeof ttlMs === "number" ? ttlMs : Infinity));
  return { all: pages.flatMap(definitionsIn), ttlMs: Math.min(...lifetimes) };
}

/** A server's tools as they are now, since a client may call one without listing them. */
export class Definitions {
  #latest: { all: Promise<Definition[]>; expiresAt: number } | undefined;

  constructor(private readonly ask: Ask) {}

  /** More than one only if the server repeats a name. It is asked in the revision of `call`. */
  async of(name: string, call: Request): Promise<Definition[]> {
    if (!this.#latest || performance.now() >= this.#latest.expiresAt) this.#latest = this.#list(call);
    return (await this.#latest.all).filter((definition) => definition.name === name);
  }

  forget(): void {
    this.#latest = undefined;
  }

  #list(call: Request): { all: Promise<Definition[]>; expiresAt: number } {
    const ofProtocol = Object.entries(metaOf(call)).filter(([name]) => name.startsWith(META));
    const listing = listDefinitions(this.ask, ofProtocol.length > 0 ? { _meta: Object.fromEntries(ofProtocol) } : {});
    const latest = { all: listing.then(({ all }) => all), expiresAt: Infinity };
    listing.then(
      ({ ttlMs }) => {
        latest.expiresAt = performance.now() + Math.min(ttlMs, MAX_AGE_MS);
      },
      () => {
        latest.expiresAt = 0;
      },
    );
    return latest;
  }
}
