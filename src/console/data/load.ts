import { useEffect, useState } from "preact/hooks";
import { api, type Failure } from "./api.js";

const RETRY_MS = 2000;

export interface Loaded<T> {
  /** The last answer. It is not current if there is also a failure. */
  data?: T;
  /** When that came, in Unix seconds. */
  at?: number;
  failure?: Failure;
}

interface Watcher<T> {
  everyMs?: number;
  timeoutMs?: number;
  onAnswer(data: T): void;
  onFailure(failure: Failure): void;
}

/** Gets `path` until there is an answer, and then every `everyMs` if that is given. Returns how to stop. */
export function watch<T>(path: string, watcher: Watcher<T>): () => void {
  const stop = new AbortController();
  let timer: number | undefined;
  const askIn = (ms: number | undefined): void => {
    if (ms !== undefined) timer = window.setTimeout(ask, ms);
  };
  const ask = (): void => {
    api<T>("GET", path, { signal: stop.signal, timeoutMs: watcher.timeoutMs }).then(
      (data) => {
        if (stop.signal.aborted) return;
        watcher.onAnswer(data);
        askIn(watcher.everyMs);
      },
      (failure: Failure) => {
        if (stop.signal.aborted) return;
        watcher.onFailure(failure);
        askIn(failure.isTransient || failure.refusesToken ? RETRY_MS : watcher.everyMs);
      },
    );
  };
  ask();
  return () => {
    stop.abort();
    clearTimeout(timer);
  };
}

/** `path` must stay the same for the life of the component, or one path's data would be shown as another's. */
export function useLoad<T>(path: string, everyMs?: number): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(
    () =>
      watch<T>(path, {
        everyMs,
        onAnswer: (data) => setLoaded({ data, at: Date.now() / 1000 }),
        onFailure: (failure) => setLoaded((last) => ({ ...last, failure })),
      }),
    [path, everyMs],
  );
  return loaded;
}
