import type { Problem } from "../core/api/types.js";

const KEY = "hopgate-token";

/** The token lasts as long as the tab. It is no cookie, so another site cannot make the browser send it. */
export const session = {
  get token(): string | null {
    return sessionStorage.getItem(KEY);
  },
  set token(token: string | null) {
    if (token === null) sessionStorage.removeItem(KEY);
    else sessionStorage.setItem(KEY, token);
  },
};

export async function api<T>(method: string, path: string, body?: object, token = session.token): Promise<T> {
  const response = await fetch(`/v1/${path}`, {
    method,
    headers: { authorization: `Bearer ${token ?? ""}` },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) throw new Error(((await response.json()) as Problem).detail);
  return (response.status === 204 ? undefined : await response.json()) as T;
}
