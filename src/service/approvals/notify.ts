import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../core/base/errors.js";
import type { Logger } from "../../core/runtime/logger.js";
import type { ApprovalState } from "../state/store.js";

const TIMEOUT_MS = 5000;
const PAUSES_MS = [1000, 5000, 30_000];
const MAX_IN_FLIGHT = 256;

/** Tells `notify_url` of each new approval, off the request's path. It sends the id, and nothing of the call. */
export class Notifier {
  #inFlight = 0;

  constructor(
    private readonly url: string | undefined,
    private readonly logger: Logger,
  ) {}

  announce({ id, expires_at: expiresAt }: ApprovalState): void {
    const { url, logger } = this;
    if (url === undefined) return;
    const warn = (cause: string): void => logger.warn({ id, cause }, "notify_url was not told of an approval");
    if (this.#inFlight >= MAX_IN_FLIGHT) return warn("too many others are waiting to be sent");
    this.#inFlight++;
    post(url, JSON.stringify({ id, expires_at: expiresAt, text: `Approval ${id} is waiting` }), PAUSES_MS)
      .catch((error: unknown) => warn(messageOf(error)))
      .finally(() => this.#inFlight--);
  }
}

async function post(url: string, body: string, [pauseMs, ...later]: number[]): Promise<void> {
  try {
    const headers = { "content-type": "application/json" };
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(url, { method: "POST", headers, body, redirect: "error", signal });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`it answered HTTP ${response.status}`);
  } catch (error) {
    if (pauseMs === undefined) throw error;
    await sleep(pauseMs, undefined, { ref: false });
    await post(url, body, later);
  }
}
