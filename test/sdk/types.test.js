// The compiler is the judge: each line is accepted, or is an error where it is marked so.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { ROOT, run, scratch } from "../kit/machine.js";

const PROGRAM = `
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { tool } from "ai";
import { tool as langchainTool } from "langchain";
import { z } from "zod";
import type { Denial, Hopgate, RunningTask } from "${ROOT}/dist/sdk/index.js";
import { guardTransport } from "${ROOT}/dist/sdk/mcp/index.js";

declare const gate: Hopgate;
declare const task: RunningTask;

const read = task.tool({ resources: { path: "fs:read" } }, ({ path }: { path: string }, limit: number) => path.length + limit);
export const length: Promise<number | Denial> = read({ path: "/a" }, 1);
// @ts-expect-error It may be denied.
export const sure: Promise<number> = read({ path: "/a" }, 1);
// @ts-expect-error It has a second parameter.
read({ path: "/a" });
// @ts-expect-error It has no such argument.
task.tool({ resources: { pth: "fs:read" } }, ({ path }: { path: string }) => path);

const glob = gate.tool({ scope: "fs:read", resource: "path" }, async ({ path }: { path: string[] }) => path.length);
export const count: Promise<number | Denial> = glob({ path: "/a/*" });
// @ts-expect-error The body of that form gets a list.
gate.tool({ scope: "fs:read", resource: "path" }, ({ path }: { path: string }) => path);

export const none: Promise<string | Denial> = gate.tool({ scope: "a.b" }, () => "ran")();
export const loose: Promise<unknown> = gate.tool({ scope: "a.b" }, (text: string) => JSON.parse(text))("1");
export const never: Promise<Denial> = gate.tool({ scope: "a.b" }, (): never => { throw new Error(); })();
export const stream: AsyncGenerator<number | Denial> = gate.tool({ scope: "a.b" }, async function* () { yield 1; })();
export const explicit = gate.tool<{ rows: number }, number>({ scope: "a.b" }, ({ rows }) => rows)({ rows: 1 });
export const tied: (a: number) => string = task.bind((a: number) => String(a));

const schema = z.object({ amount: z.number() });
tool({ inputSchema: schema, execute: task.tool({ scope: "a.b" }, ({ amount }: z.infer<typeof schema>) => amount.toFixed()) });
langchainTool(task.tool({ scope: "a.b" }, ({ amount }: z.infer<typeof schema>) => amount.toFixed()), { name: "a", schema });

const [info, command] = [{ name: "a", version: "1" }, { command: "a" }];
void new Client(info).connect(guardTransport(gate, new StdioClientTransport(command), { tools: "filesystem", task }));
void new Client1(info).connect(guardTransport(gate, new Stdio1(command), { tools: { tools: { a: { scope: "a.b" } } } }));
`;

test("the types of tools tell the truth, and fit the frameworks and both MCP clients", async () => {
  const cwd = scratch({ "program.mts": PROGRAM });
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  const options = ["--strict", "--noEmit", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"];
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  expect(await run(process.execPath, [tsc, ...options, "program.mts"], { cwd })).toMatchObject({
    status: 0,
    stdout: "",
  });
});
