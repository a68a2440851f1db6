import { randomUUID } from "node:crypto";
import { messageOf, Unavailable } from "../../core/base/errors.js";
import { CODES, errorFor, metaOf, type Id, type Line, type Members, type Request, type Response } from "./messages.js";

/** For what a server answers at once. A first start through a package manager takes most of it. */
export const QUICK_ANSWER_MS = 60_000;

export interface Expectation {
  /** `line` is the response as it came, if it can be passed on so. */
  onResponse(response: Response, line?: Line): void;
  /** How long the server may be silent about it. Without this, for ever. */
  timeoutMs?: number;
  /** The server has a reason to be silent, so its time starts again. */
  isExcused?(): boolean;
  onTimeout?(): void;
}

interface Open {
  expectation: Expectation;
  progressToken: unknown;
  timeoutMs: number | undefined;
  timer: NodeJS.Timeout | undefined;
}

/** The requests that a server has been sent and has not answered. Each gets one response, its own or an error. */
export class OpenRequests {
  readonly #open = new Map<Id, Open>();

  /** Some request is open that should be answered in time, unlike a subscription. */
  get isAnswerDue(): boolean {
    return [...this.#open.values()].some(({ timeoutMs }) => timeoutMs !== undefined);
  }

  has(id: Id): boolean {
    return this.#open.has(id);
  }

  expect(request: Request, expectation: Expectation): void {
    const { timeoutMs } = expectation;
    const open: Open = { expectation, progressToken: metaOf(request).progressToken, timeoutMs, timer: undefined };
    this.#open.set(request.id, open);
    if (timeoutMs !== undefined)
      this.#limit(request.id, open, timeoutMs, `gave no answer to ${request.method} within ${timeoutMs / 1000} s`);
  }

  /** A request of our own, under an id that no client has. Resolves with its result. */
  ask(send: (request: Request) => Promise<void>, method: string, params: Members, timeoutMs: number): Promise<Members> {
    const request: Request = { jsonrpc: "2.0", id: `hopgate-${randomUUID()}`, method, params };
    return new Promise((resolve, reject) => {
      this.expect(request, {
        timeoutMs,
        onResponse({ result, error }) {
          if (result) resolve(result);
          else reject(new Unavailable(`${method} failed: ${error?.message}`));
        },
      });
      send(request).catch((error: unknown) => this.fail(request.id, messageOf(error)));
    });
  }

  /** False if nothing waits for it. Ids match exactly: some clients would take "1" for 1, and so an unfiltered list. */
  settle(response: Response, line?: Line): boolean {
    const open = response.id === null ? undefined : this.#open.get(response.id);
    if (!open) return false;
    this.drop(response.id as Id);
    open.expectation.onResponse(response, line);
    return true;
  }

  /** `cause` completes "The MCP server …". */
  fail(id: Id, cause: string): void {
    this.settle(errorFor(id, CODES.internalError, `The MCP server ${cause}`));
  }

  failAll(cause: string): void {
    for (const id of [...this.#open.keys()]) this.fail(id, cause);
  }

  /** Fails those that are open now and have a time limit, unless they are answered within `graceMs`. */
  failSoon(cause: string, graceMs: number): void {
    for (const [id, open] of this.#open) if ((open.timeoutMs ?? 0) > graceMs) this.#limit(id, open, graceMs, cause);
  }

  noteProgress(token: unknown): void {
    for (const open of this.#open.values())
      if (token !== undefined && open.progressToken === token) open.timer?.refresh();
  }

  drop(id: Id): void {
    clearTimeout(this.#open.get(id)?.timer);
    this.#open.delete(id);
  }

  #limit(id: Id, open: Open, timeoutMs: number, cause: string): void {
    clearTimeout(open.timer);
    open.timeoutMs = timeoutMs;
    open.timer = setTimeout(() => {
      if (open.expectation.isExcused?.()) return void open.timer?.refresh();
      this.fail(id, cause);
      open.expectation.onTimeout?.();
    }, timeoutMs);
  }
}
