import { stat } from "node:fs/promises";
import { Worker } from "node:worker_threads";

const BEAT_MS = 1000;
/** Beats are counted and not timed, so that a watcher that was itself held up blames nobody. */
const WORKER_BEATS = 10;
const OWN_BEATS = 30;

/** It needs the event loop, a thread of the pool and the disk. An error is an answer too. */
export async function pulse(stateDir: string): Promise<void> {
  await stat(stateDir).catch(() => undefined);
}

/** Calls `onStuck` once a pulse has gone unanswered for too long. Returns what ends the watch. */
export function watchPulse(ask: () => Promise<void>, onStuck: () => void): () => void {
  let missed = 0;
  const answered = (): void => {
    missed = 0;
  };
  const timer = setInterval(() => {
    if (++missed === 1) ask().then(answered, answered);
    if (missed === WORKER_BEATS) onStuck();
  }, BEAT_MS).unref();
  return () => clearInterval(timer);
}

/** Nobody watches the first process, so a thread of its own ends it when it is stuck, for its supervisor to start it again. */
export function watchSelf(stateDir: string): void {
  const missed = new Int32Array(new SharedArrayBuffer(4));
  const workerData = { missed, limit: OWN_BEATS, beatMs: BEAT_MS };
  new Worker(new URL("watchdog-thread.js", import.meta.url), { workerData }).unref();
  const beat = async (): Promise<void> => {
    await pulse(stateDir);
    Atomics.store(missed, 0, 0);
    setTimeout(() => void beat(), BEAT_MS).unref();
  };
  void beat();
}
