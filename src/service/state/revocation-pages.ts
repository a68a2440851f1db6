import { setImmediate } from "node:timers/promises";
import type { Revocation } from "../../core/api/types.js";
import { badCursor } from "../../core/base/errors.js";
import type { RevocationView } from "./revocation-view.js";

const DEFAULT_PAGE_SIZE = 1000;
const MAX_PAGE_SIZE = 10_000;
/** A search lets decisions through after this many. */
const SLICE = 2000;

export interface RevocationPage {
  /** Oldest first. */
  revocations: Revocation[];
  total: number;
  next?: string;
}

const mentions = (revocation: Revocation, text: string): boolean =>
  Object.values(revocation).some((value) => typeof value === "string" && value.toLowerCase().includes(text));

/** The newest that have the text `q`. A cursor is a version, so it holds on every replica. */
export async function pageOfRevocations(
  view: RevocationView,
  { limit = DEFAULT_PAGE_SIZE, q = "", cursor }: { limit?: number; q?: string; cursor?: string },
): Promise<RevocationPage> {
  if (cursor !== undefined && !/^\d{1,15}$/.test(cursor)) throw badCursor();
  const text = q.trim().toLowerCase();
  const found: Revocation[] = [];
  let next: string | undefined;
  let looked = 0;
  for (const { version, revocation } of view.newestFirst(cursor === undefined ? undefined : Number(cursor))) {
    if (++looked % SLICE === 0) await setImmediate();
    if (!mentions(revocation, text)) continue;
    if (found.length === Math.min(limit, MAX_PAGE_SIZE)) {
      next = String(version + 1);
      break;
    }
    found.push(revocation);
  }
  return { revocations: found.reverse(), total: view.size, next };
}
