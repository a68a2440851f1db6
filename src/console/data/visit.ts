import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { withQuery } from "./api.js";

const VISITS_KEPT = 30;

/** One entry of the tab's history: `#/section/item?query`. Back and Forward yield the same object again. */
export interface Visit {
  id: string;
  section: string;
  item?: string;
  query: Record<string, string>;
  left?: { scrollY: number; height: number; link: string | null };
}

const visits = new Map<string, Visit>();

export const forgetVisits = (): void => visits.clear();

export const linkTo = {
  decisions: (filters: Record<string, string | undefined>): string => withQuery("#/decisions", filters),
  decision: (id: string): string => `#/decisions/${encodeURIComponent(id)}`,
  request: (root: string): string => `#/requests/${encodeURIComponent(root)}`,
  revocations: (q: string | undefined): string => withQuery("#/revocations", { q }),
};

/** Going to the present address starts that page afresh. */
export function go(hash: string): void {
  if (hash === location.hash) history.replaceState(null, "");
  else history.pushState(null, "", hash);
  dispatchEvent(new PopStateEvent("popstate"));
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function currentVisit(): Visit {
  const known = visits.get(history.state as string);
  if (known) return known;
  const [path = "", ...search] = location.hash.slice(1).split("?");
  const [section = "overview", item] = path.split("/").filter(Boolean).map(decoded);
  const query = Object.fromEntries(new URLSearchParams(search.join("?")));
  // crypto.randomUUID needs HTTPS, which a console on a private network may lack.
  const visit = { id: crypto.getRandomValues(new Uint32Array(2)).join("-"), section, item, query };
  history.replaceState(visit.id, "");
  visits.set(visit.id, visit);
  for (const id of [...visits.keys()].slice(0, -VISITS_KEPT)) visits.delete(id);
  return visit;
}

/** The present visit. A new one starts at its heading, and an earlier one where it was left. */
export function useVisit(): Visit {
  const [visit, setVisit] = useState(currentVisit);
  useEffect(() => {
    history.scrollRestoration = "manual";
  }, []);
  useLayoutEffect(() => {
    const links = [...document.querySelectorAll<HTMLElement>("main a")];
    const followed = links.find((link) => link.getAttribute("href") === visit.left?.link);
    (followed ?? document.querySelector("h1"))?.focus({ preventScroll: true });
    // A page that is loading again would be too short to scroll.
    document.body.style.minHeight = `${visit.left?.height ?? 0}px`;
    scrollTo(0, visit.left?.scrollY ?? 0);

    const leave = (): void => {
      const link = document.activeElement?.getAttribute("href") ?? null;
      visit.left = { scrollY, height: document.body.offsetHeight, link };
      setVisit(currentVisit());
    };
    addEventListener("popstate", leave);
    return () => removeEventListener("popstate", leave);
  }, [visit]);
  return visit;
}
