import type { ServerResponse } from "node:http";
import { isResponse, type Line, type Message } from "../../sdk/mcp/messages.js";
import { sendJson } from "../http/respond.js";

/** One HTTP response to an MCP client: JSON if the result is all that it carries, and otherwise a stream of events. */
export class Reply {
  constructor(readonly response: ServerResponse) {}

  openStream(): void {
    if (this.response.headersSent) return;
    this.response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-cache" }).flushHeaders();
  }

  send(message: Message, line: Line = JSON.stringify(message)): void {
    const { response } = this;
    if (response.writableEnded) return;
    if (isResponse(message) && !response.headersSent) return sendJson(response, 200, line);
    this.openStream();
    response.cork();
    for (const part of ["data: ", line, "\n\n"]) response.write(part);
    response.uncork();
    if (isResponse(message)) response.end();
  }
}
