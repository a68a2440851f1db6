import type { IncomingMessage } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { decodeText } from "../base/encoding.js";
import { InputError, Unavailable, withSubject } from "../base/errors.js";
import { parseStrictJson } from "../base/strict-json.js";

/** A body this small is never turned away for the bytes that others hold. */
const SMALL_BODY_BYTES = 16 << 10;

export interface BodyLimits {
  bodyBytes: number;
  /** Of all the requests that are being read or answered. */
  requests: number;
  totalBytes: number;
}

const overloaded = (): Unavailable => new Unavailable("The service is overloaded; try again shortly");

/** Reads JSON bodies, and bounds how many are held at once, so that overload is a quick 503 and not a growing queue. */
export class BodyReader {
  #requests = 0;
  #bytes = 0;
  #turn: Promise<void> | undefined;

  constructor(private readonly limits: BodyLimits) {}

  async read<T>(request: IncomingMessage, use: (body: unknown) => Promise<T>, parse = parseBody): Promise<T> {
    const { bodyBytes, requests, totalBytes } = this.limits;
    const tooLarge = (): InputError => new InputError(`The body is larger than ${bodyBytes} bytes`, 413);
    if (Number(request.headers["content-length"]) > bodyBytes) throw tooLarge();
    if (this.#requests >= requests) throw overloaded();
    // What has come is counted, and not what is announced, which costs a sender nothing.
    let held = 0;
    const hold = (received: number): Error | undefined => {
      this.#bytes += received - held;
      held = received;
      if (received > bodyBytes) return tooLarge();
      return received > SMALL_BODY_BYTES && this.#bytes > totalBytes ? overloaded() : undefined;
    };
    this.#requests++;
    try {
      await this.#gather();
      // Most bodies come with their headers, and need no listeners.
      if (request.complete) {
        const whole = (request.read() as Buffer | null) ?? Buffer.alloc(0);
        const fault = hold(whole.length);
        if (fault) throw fault;
        return await use(parse(whole));
      }
      const bytes = await readBytes(request, hold);
      await this.#gather();
      return await use(parse(bytes));
    } finally {
      this.#requests--;
      this.#bytes -= held;
    }
  }

  /** Lets the requests that arrived together take each step together, which keeps that step's code in the processor's caches. */
  #gather(): Promise<void> {
    this.#turn ??= nextTurn().then(() => {
      this.#turn = undefined;
    });
    return this.#turn;
  }
}

/** `express.json` costs a fifth of a decision, and goes by the content type. */
function readBytes(request: IncomingMessage, hold: (received: number) => Error | undefined): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let received = 0;
    const onClosed = (): void => reject(new InputError("The connection closed before the body was complete"));
    if (request.destroyed) return onClosed();
    const onData = (chunk: Buffer): void => {
      received += chunk.length;
      chunks.push(chunk);
      const fault = hold(received);
      if (!fault) return;
      // The rest is discarded as it comes, so that the client gets to read the answer.
      request.off("data", onData);
      chunks.length = 0;
      reject(fault);
    };
    request.on("data", onData);
    request.on("end", () => {
      resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks));
    });
    request.on("error", onClosed);
  });
}

export function parseBody(bytes: Buffer): unknown {
  return parseStrictJson(
    "The body",
    withSubject("The body is not JSON", () => decodeText(bytes)),
  );
}
