import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { packagePath } from "../core/base/files.js";
import type { GuardedTask } from "../sdk/index.js";
import type { Stage } from "./stage.js";

const SERVER = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js");

/** Reads a file as an MCP host would, from the official filesystem server. With a task, the proxy stands before it. */
export async function readOverMcp(
  stage: Stage,
  task: GuardedTask | undefined,
  path: string,
): Promise<{ text: string; isError: boolean }> {
  const server = [SERVER, stage.data];
  const chainFile = join(stage.directory, "chain.json");
  if (task) writeFileSync(chainFile, JSON.stringify(task.chain));
  const proxy = [packagePath("dist/cli/main.js"), "mcp", "proxy", "--tools", "filesystem", "--chain", chainFile];
  const client = new Client({ name: "executor", version: "1.0.0" });
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: task ? [...proxy, "--", process.execPath, ...server] : server,
      env: task && { HOPGATE_URL: stage.url, HOPGATE_TOKEN: stage.tokens.executor },
      stderr: "ignore",
    }),
  );
  try {
    const { content, isError = false } = await client.callTool({ name: "read_text_file", arguments: { path } });
    return { text: content.map((part) => (part.type === "text" ? part.text : "")).join(""), isError };
  } finally {
    await client.close();
  }
}
