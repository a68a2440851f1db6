import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { tooLate, type HttpClient, type HttpRequest, type Reply } from "../sdk/client/connection.js";

/** Node's own client. Loading undici and compiling its parser would double the time of a command that asks once. */
export class OneShotHttp implements HttpClient {
  constructor(
    private readonly origin: string,
    private readonly ca: string[] | undefined,
  ) {}

  async exchange({ method, path, headers, body }: HttpRequest, timeoutMs: number): Promise<Reply> {
    const { request } = await (this.origin.startsWith("https:") ? import("node:https") : import("node:http"));
    const signal = AbortSignal.timeout(timeoutMs);
    try {
      const sent = request(this.origin, { method, path, headers, ca: this.ca, signal, agent: false }).end(body);
      const [response] = (await once(sent, "response")) as [IncomingMessage];
      // Reading the response fails too, and says why.
      sent.on("error", () => undefined);
      return { status: response.statusCode as number, text: await text(response) };
    } catch (error) {
      throw signal.aborted ? tooLate(timeoutMs) : error;
    }
  }

  close(): Promise<void> {
    return Promise.resolve();
  }
}
