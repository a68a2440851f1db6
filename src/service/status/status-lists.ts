import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { messageOf, quote } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { now } from "../../core/base/time.js";
import type { StatusFact } from "../../core/facts/schemas.js";
import type { Issuer } from "../../core/keys/issuer.js";
import { hasKey } from "../../core/keys/key-source.js";
import { fetchStatusList, statusAt, type StatusList } from "./status-list.js";

/** How long a decision waits for a list that it does not have. The fetch goes on, for the next one. */
const WAIT_MS = 800;
const TICK_MS = 250;
const RETRY_S = 1;
const MAX_FETCHES = 32;
const MAX_LISTS = 1000;
/** A list that no decision has needed for this long is no longer refreshed. */
const IDLE_S = 600;

interface Entry {
  readonly uri: string;
  /** As the last decision that needed it had it. */
  issuer: Issuer;
  list?: StatusList;
  problem: string;
  usedAt: number;
  triedAt: number;
}

/** Each issuer has its own, so that one whose host is slow holds up no other. */
class IssuerLists {
  readonly entries = new LRUCache<string, Entry>({
    max: MAX_LISTS,
    maxSize: 48 << 20,
    sizeCalculation: ({ list, uri }) => (list?.bytes.length ?? 0) + 4 * uri.length + 500,
  });
  readonly fetches = pLimit(MAX_FETCHES);
}

/** The Token Status Lists that chains refer to, kept fresh in the background. They outlast a change of the configuration. */
export class StatusLists {
  readonly #byIssuer = new Map<string, IssuerLists>();
  readonly #fetching = new Map<Entry, Promise<void>>();
  readonly #timer = setInterval(() => {
    this.#refreshDue();
  }, TICK_MS).unref();

  constructor(public toleranceS: number) {}

  /** One fact for each token that has a `status`. */
  async check({ tokens, issuer }: { tokens: readonly { status?: unknown }[]; issuer: Issuer }): Promise<StatusFact[]> {
    const facts = tokens.map(async ({ status }, hop) =>
      status === undefined ? [] : [{ hop, ...(await this.#statusOf(status, issuer)) }],
    );
    return (await Promise.all(facts)).flat();
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #statusOf(claim: unknown, issuer: Issuer): Promise<Omit<StatusFact, "hop">> {
    const { idx, uri } = isRecord(claim) && isRecord(claim.status_list) ? claim.status_list : {};
    if (typeof uri !== "string" || typeof idx !== "number" || !Number.isInteger(idx) || idx < 0)
      return { problem: "its status is not a status_list with uri and idx" };
    if (!isUnder(uri, issuer.statusUris))
      return { problem: `${quote(uri)} is not under the issuer's status_uris; add it there` };

    const { entries } = this.#listsOf(issuer);
    const entry = entries.get(uri) ?? {
      uri,
      issuer,
      problem: "it has not been fetched yet",
      usedAt: 0,
      triedAt: 0,
    };
    if (entry.usedAt === 0) entries.set(uri, entry);
    entry.issuer = issuer;
    entry.usedAt = now();
    if (!usable(entry, issuer)) await Promise.race([this.#fetch(entry), sleep(WAIT_MS, undefined, { ref: false })]);
    const list = usable(entry, issuer);
    if (!list) return { problem: `the list at ${quote(uri)} cannot be used: ${entry.problem}` };
    const status = statusAt(list, idx);
    return status === undefined ? { problem: `the list at ${quote(uri)} has no entry ${idx}` } : { status };
  }

  /** Half way through its life, so that no decision waits and one failed fetch denies nothing. */
  #refreshDue(): void {
    for (const entry of [...this.#byIssuer.values()].flatMap(({ entries }) => [...entries.values()])) {
      const { list, usedAt } = entry;
      if (list && now() > (list.fetchedAt + list.validUntil) / 2 && now() - usedAt < IDLE_S) void this.#fetch(entry);
    }
  }

  async #fetch(entry: Entry): Promise<void> {
    const { fetches } = this.#listsOf(entry.issuer);
    const mayRetry = now() - entry.triedAt >= RETRY_S && fetches.pendingCount < MAX_LISTS;
    if (!this.#fetching.has(entry) && mayRetry)
      this.#fetching.set(
        entry,
        fetches(() => this.#load(entry)).finally(() => this.#fetching.delete(entry)),
      );
    return this.#fetching.get(entry);
  }

  #listsOf({ iss }: Issuer): IssuerLists {
    const lists = this.#byIssuer.get(iss) ?? new IssuerLists();
    this.#byIssuer.set(iss, lists);
    return lists;
  }

  async #load(entry: Entry): Promise<void> {
    entry.triedAt = now();
    try {
      const list = await fetchStatusList(entry.uri, entry.issuer, this.toleranceS);
      if (list.issuedAt < (entry.list?.issuedAt ?? -Infinity))
        throw new Error("it is older than one that was seen before");
      entry.list = list;
      entry.problem = "it is past its time to live, or its key was removed";
      // Set again, since its size has changed.
      const { entries } = this.#listsOf(entry.issuer);
      entries.delete(entry.uri);
      entries.set(entry.uri, entry);
    } catch (error) {
      entry.problem = messageOf(error).slice(0, 200).toWellFormed();
    }
  }
}

function usable({ list }: Entry, issuer: Issuer): StatusList | undefined {
  return list && now() < list.validUntil && hasKey(issuer.keys, list.signer) ? list : undefined;
}

/** By origin and whole path segments, as the URL parser reads them. A server might decode an escaped slash into a way up. */
function isUnder(uri: string, prefixes: readonly string[]): boolean {
  const url = URL.parse(uri);
  if (!url || url.username || url.password || uri.length > 2048 || /%2f|%5c|%25|;/i.test(url.pathname)) return false;
  return prefixes.some((prefix) => {
    const { origin, pathname } = new URL(prefix);
    return url.origin === origin && `${url.pathname}/`.startsWith(pathname.endsWith("/") ? pathname : `${pathname}/`);
  });
}
