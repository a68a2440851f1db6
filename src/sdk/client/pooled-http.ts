import { Pool, type Dispatcher } from "undici";
import { tooLate, type HttpClient, type HttpRequest, type Reply } from "./connection.js";

/** Kept-alive connections to the service. */
export class PooledHttp implements HttpClient {
  readonly #pool: Pool;

  constructor(
    origin: string,
    ca: string[] | undefined,
    private readonly timeoutMs: number,
  ) {
    this.#pool = new Pool(origin, {
      connections: 64,
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: { ca, timeout: timeoutMs },
    });
  }

  /** undici's `request` makes a stream and needs an AbortSignal, which together take as long as a decision. */
  exchange(request: HttpRequest, timeoutMs: number): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let status = 0;
      let started: Dispatcher.DispatchController | undefined;
      let lateness: Error | undefined;
      const timer = setTimeout(() => {
        lateness = tooLate(this.timeoutMs);
        reject(lateness);
        started?.abort(lateness);
      }, timeoutMs);
      this.#pool.dispatch(request, {
        onRequestStart(controller) {
          started = controller;
          // It waited for a connection until its caller gave up, and must not spend anything now.
          if (lateness) controller.abort(lateness);
        },
        onResponseStart(_, statusCode) {
          status = statusCode;
        },
        onResponseData(_, chunk) {
          chunks.push(chunk);
        },
        onResponseEnd() {
          clearTimeout(timer);
          resolve({ status, text: Buffer.concat(chunks).toString() });
        },
        onResponseError(_, error) {
          clearTimeout(timer);
          reject(error);
        },
      });
    });
  }

  close(): Promise<void> {
    return this.#pool.close();
  }
}
