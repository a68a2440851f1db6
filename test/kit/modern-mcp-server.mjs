// A server on the second generation of the official SDK, which speaks both revisions. Run as a program, it serves stdio.
import { fileURLToPath } from "node:url";
import { acceptedContent, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const say = (text) => ({ content: [{ type: "text", text }] });

export const TOOLS = {
  visit: { resources: { url: "net:egress" } },
  pay: { scope: "pay.send" },
  wait: { scope: "jobs.wait" },
};

/** `events` gets what happens to `wait`. */
export function modernServer(events = []) {
  const server = new McpServer(
    { name: "modern", version: "1.0.0" },
    { capabilities: { tools: { listChanged: true } } },
  );
  const url = z.string().meta({ "x-mcp-header": "Url" });
  server.registerTool("visit", { inputSchema: z.object({ url }) }, (args) => say(`visited ${args.url}`));
  server.registerTool("wipe", {}, () => say("wiped"));
  server.registerTool("pay", { inputSchema: z.object({ amount: z.number() }) }, ({ amount }, { mcpReq }) => {
    const requestedSchema = z.object({ sure: z.boolean() });
    if (acceptedContent(mcpReq.inputResponses, "sure", requestedSchema)) return say(`paid ${amount}`);
    return inputRequired({ inputRequests: { sure: inputRequired.elicit({ message: "Sure?", requestedSchema }) } });
  });
  server.registerTool("wait", {}, async ({ mcpReq: { signal, notify, _meta } }) => {
    await notify({ method: "notifications/progress", params: { progressToken: _meta.progressToken, progress: 1 } });
    await new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", resolve)));
    events.push("cancelled");
    return say("stopped");
  });
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) serveStdio(() => modernServer());
