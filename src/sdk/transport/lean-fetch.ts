import { STATUS_CODES } from "node:http";
import { Readable } from "node:stream";
import type { Dispatcher } from "undici";

/** The part of a `Response` that the A2A SDK reads. Only a stream's body becomes a web stream. */
class Reply {
  readonly status: number;
  readonly ok: boolean;
  readonly statusText: string;
  #stream: ReadableStream | undefined;

  constructor(
    private readonly data: Dispatcher.ResponseData,
    private readonly maxBytes: number,
  ) {
    this.status = data.statusCode;
    this.ok = this.status < 300;
    this.statusText = STATUS_CODES[this.status] ?? "";
  }

  get headers(): Headers {
    return new Headers(this.data.headers as Record<string, string>);
  }

  get body(): ReadableStream {
    // By default the queue would hold thousands of chunks for a reader that is slow.
    this.#stream ??= Readable.toWeb(this.data.body, { strategy: { highWaterMark: 1 } }) as ReadableStream;
    return this.#stream;
  }

  async text(): Promise<string> {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of this.data.body as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > this.maxBytes) throw new Error(`the answer is larger than ${this.maxBytes} bytes`);
      chunks.push(chunk);
    }
    return new TextDecoder().decode(Buffer.concat(chunks));
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }
}

/**
 * `fetch` for the A2A SDK's transports, in a third of the time. A redirect is an error: following it would carry a task
 * and its chain somewhere that nobody judged.
 */
export function leanFetch(dispatcher: Dispatcher, maxBytes = Infinity): typeof fetch {
  return async (input, { method = "GET", headers, body, signal } = {}) => {
    const { origin, pathname, search } = new URL(input as string | URL);
    const data = await dispatcher.request({
      origin,
      path: pathname + search,
      method,
      headers: headers as Record<string, string>,
      body: body as string | undefined,
      signal,
    });
    if (data.statusCode >= 300 && data.statusCode < 400) {
      await data.body.dump();
      throw new Error(`it answered with a redirect (HTTP ${data.statusCode}), which is not followed`);
    }
    // A body that nobody reads fails when its connection closes.
    data.body.on("error", () => undefined);
    return new Reply(data, maxBytes) as unknown as Response;
  };
}
