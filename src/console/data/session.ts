const KEY = "hopgate-session";

export interface Session {
  token: string;
  role: "admin" | "approver";
}

/** The token lasts as long as the tab. It is no cookie, so another site cannot make the browser send it. */
export function readSession(): Session | undefined {
  const stored = sessionStorage.getItem(KEY);
  return stored === null ? undefined : (JSON.parse(stored) as Session);
}

export function storeSession(session: Session | undefined): void {
  if (session) sessionStorage.setItem(KEY, JSON.stringify(session));
  else sessionStorage.removeItem(KEY);
}
