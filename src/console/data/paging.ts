import { useEffect, useState } from "preact/hooks";
import { withQuery, type Failure } from "./api.js";
import { watch, type Loaded } from "./load.js";
import type { Visit } from "./visit.js";

/** A search for something rare reads the whole log. */
const SEARCH_TIMEOUT_MS = 60_000;

type Query = Record<string, string | number | undefined>;

interface Listing<Page> {
  /** Fixed at the first page, so that "the last hour" is the same hour on every page. */
  query: Query;
  pages: Page[];
  at?: number;
  wanted: number;
}

export interface Paged<Page> extends Loaded<Page[]> {
  loading: boolean;
  hasOlder: boolean;
  showOlder: () => void;
  refresh: () => void;
}

const kept = new WeakMap<Visit, unknown>();

/** The pages of a list, newest first. With a `visit`, Back finds them as they were left. */
export function usePages<Page extends { next?: string }>(
  path: string,
  queryOf: () => Query,
  visit?: Visit,
): Paged<Page> {
  const fresh = (): Listing<Page> => ({ query: queryOf(), pages: [], wanted: 1 });
  const [listing, setListing] = useState(() => (visit && (kept.get(visit) as Listing<Page> | undefined)) ?? fresh());
  const [failure, setFailure] = useState<Failure>();
  const { query, pages, at, wanted } = listing;
  const next = pages.at(-1)?.next;

  const change = (changed: Listing<Page>): void => {
    if (visit) kept.set(visit, changed);
    setFailure(undefined);
    setListing(changed);
  };
  useEffect(() => {
    if (pages.length >= wanted) return undefined;
    return watch<Page>(withQuery(path, { ...query, cursor: next }), {
      timeoutMs: SEARCH_TIMEOUT_MS,
      onAnswer: (page) => change({ ...listing, pages: [...pages, page], at: at ?? Date.now() / 1000 }),
      onFailure: setFailure,
    });
  }, [listing]);

  return {
    data: pages.length > 0 ? pages : undefined,
    at,
    failure,
    loading: pages.length < wanted,
    hasOlder: next !== undefined,
    showOlder: () => change({ ...listing, wanted: pages.length + 1 }),
    refresh: () => change(fresh()),
  };
}
