import type { Problem } from "../../core/api/types.js";
import { readSession } from "./session.js";

const TIMEOUT_MS = 10_000;

export class Failure extends Error {
  /** `status` is the service's own. There is none if nothing answered, or if only a proxy did. */
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }

  /** Asking again may work. A change that failed in this way may have been made all the same. */
  get isTransient(): boolean {
    return this.status === undefined || this.status === 429 || this.status >= 500;
  }

  get refusesToken(): boolean {
    return this.status === 401 || this.status === 403;
  }
}

interface CallOptions {
  body?: object;
  token?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
}

/** Resolves only with the service's own answer, and rejects only with a Failure. */
export async function api<T>(method: string, path: string, options: CallOptions = {}): Promise<T> {
  const { body, token = readSession()?.token, signal, timeoutMs = TIMEOUT_MS } = options;
  const timeout = AbortSignal.timeout(timeoutMs);
  const response = await fetch(`v1/${path}`, {
    method,
    headers: { authorization: `Bearer ${token ?? ""}` },
    body: body && JSON.stringify(body),
    // A proxy's redirect would turn a POST into a GET, whose success says nothing of the change.
    redirect: "error",
    // Or the browser would queue a request behind a stalled one for the same URL.
    cache: "no-store",
    signal: AbortSignal.any(signal ? [signal, timeout] : [timeout]),
  }).catch(() => {
    throw new Failure(timeout.aborted ? "The service did not answer in time" : "The service is unreachable");
  });
  if (response.status === 204 && method === "DELETE") return undefined as T;
  const answer: unknown = await response.json().catch(() => undefined);
  if (response.ok && answer) return answer as T;
  const { detail, allow } = (answer ?? {}) as Partial<Problem>;
  if (allow === false && detail) throw new Failure(detail, response.status);
  throw new Failure(`The service is unreachable: something else answered, with HTTP ${response.status}`);
}

/** `path` with the members of `query` that have a value. */
export function withQuery(path: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}
