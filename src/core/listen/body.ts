import type { IncomingMessage } from "node:http";
import { decodeText } from "../base/encoding.js";
import { InputError, Unavailable, withSubject } from "../base/errors.js";
import { FairShare } from "../base/fair-share.js";
import { parseStrictJson } from "../base/strict-json.js";
import { Turns } from "./turns.js";

/** A body this small is never turned away for the bytes that others hold. */
const SMALL_BODY_BYTES = 16 << 10;
const GUARANTEED_REQUESTS = 64;
const GUARANTEED_BODIES = 2;

export interface BodyLimits {
  bodyBytes: number;
  /** Of all the requests that are being read or answered. */
  requests: number;
  totalBytes: number;
}

const overloaded = (): Unavailable => new Unavailable("The service is overloaded; try again shortly");

/** Reads JSON bodies, and bounds how many are held at once, so that overload is a quick 503 for whoever causes it. */
export class BodyReader {
  readonly #requests: FairShare;
  readonly #bytes: FairShare;
  readonly #turns = new Turns();

  constructor(private readonly limits: BodyLimits) {
    this.#requests = new FairShare(limits.requests, GUARANTEED_REQUESTS);
    this.#bytes = new FairShare(limits.totalBytes, GUARANTEED_BODIES * limits.bodyBytes);
  }

  async read<T>(
    request: IncomingMessage,
    owner: string,
    use: (body: unknown) => Promise<T>,
    parse = parseBody,
  ): Promise<T> {
    const { bodyBytes } = this.limits;
    const announced = Number(request.headers["content-length"] ?? Infinity);
    if (announced > bodyBytes && announced !== Infinity) throw tooLarge(bodyBytes);
    if (!this.#requests.take(owner, 1)) throw overloaded();
    // What has come is counted, and not what is announced, which costs a sender nothing.
    let held = 0;
    const hold = (received: number): Error | undefined => {
      if (received > bodyBytes) return tooLarge(bodyBytes);
      if (received <= SMALL_BODY_BYTES) return undefined;
      if (!this.#bytes.take(owner, received - held)) return overloaded();
      held = received;
      return undefined;
    };
    try {
      if (announced <= SMALL_BODY_BYTES) {
        await this.#turns.wait(owner, announced);
        // Most bodies come with their headers, and need no listeners.
        if (request.complete) return await use(parse((request.read() as Buffer | null) ?? Buffer.alloc(0)));
      }
      const bytes = await readBytes(request, hold);
      await this.#turns.wait(owner, bytes.length);
      return await use(parse(bytes));
    } finally {
      this.#requests.release(owner, 1);
      if (held > 0) this.#bytes.release(owner, held);
    }
  }
}

const tooLarge = (limit: number): InputError => new InputError(`The body is larger than ${limit} bytes`, 413);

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
