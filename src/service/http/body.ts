import type { IncomingMessage } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { decodeText } from "../../core/base/encoding.js";
import { InputError, Unavailable, withSubject } from "../../core/base/errors.js";
import { parseStrictJson } from "../../core/base/strict-json.js";

const MAX_BODY_BYTES = 1 << 20;
const MAX_REQUESTS_IN_FLIGHT = 1024;
const MAX_BYTES_IN_FLIGHT = 32 << 20;

const tooLarge = (): InputError => new InputError(`The body is larger than ${MAX_BODY_BYTES} bytes`, 413);

/** Reads JSON bodies, and bounds how many are held at once, so that overload is a quick 503 and not a growing queue. */
export class BodyReader {
  #requests = 0;
  #bytes = 0;
  #turn: Promise<void> | undefined;

  async read<T>(request: IncomingMessage, use: (body: unknown) => Promise<T>, parse = parseBody): Promise<T> {
    const size = expectedSize(request);
    if (size > MAX_BODY_BYTES) throw tooLarge();
    if (this.#requests >= MAX_REQUESTS_IN_FLIGHT || this.#bytes + size > MAX_BYTES_IN_FLIGHT)
      throw new Unavailable("The service is overloaded; try again shortly");
    let held = size;
    this.#requests++;
    this.#bytes += held;
    try {
      await this.#gather();
      // Most bodies come with their headers, and need no listeners.
      if (request.complete) return await use(parse((request.read() as Buffer | null) ?? Buffer.alloc(0)));
      const bytes = await readBytes(request, (received) => {
        if (received <= held) return true;
        this.#bytes += received - held;
        held = received;
        return this.#bytes <= MAX_BYTES_IN_FLIGHT;
      });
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

/** A chunked body is counted as a small one until more of it has come. */
function expectedSize({ headers }: IncomingMessage): number {
  if (headers["content-length"] !== undefined) return Number(headers["content-length"]);
  return headers["transfer-encoding"] ? MAX_BODY_BYTES / 64 : 0;
}

/** `express.json` costs a fifth of a decision, and goes by the content type. */
function readBytes(request: IncomingMessage, mayHold: (received: number) => boolean): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let received = 0;
    const onClosed = (): void => reject(new InputError("The connection closed before the body was complete"));
    if (request.destroyed) return onClosed();
    const onData = (chunk: Buffer): void => {
      received += chunk.length;
      chunks.push(chunk);
      if (received <= MAX_BODY_BYTES && mayHold(received)) return;
      // The rest is discarded as it comes, so that the client gets to read the answer.
      request.off("data", onData);
      chunks.length = 0;
      reject(received > MAX_BODY_BYTES ? tooLarge() : new Unavailable("The service is overloaded; try again shortly"));
    };
    request.on("data", onData);
    request.on("end", () => {
      resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks));
    });
    request.on("error", onClosed);
  });
}

function parseBody(bytes: Buffer): unknown {
  return parseStrictJson(
    "The body",
    withSubject("The body is not JSON", () => decodeText(bytes)),
  );
}
