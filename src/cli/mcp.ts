import { InputError } from "../core/base/errors.js";
import { readHeadersFile } from "../core/base/headers-file.js";
import { AgentClient } from "../sdk/client/agent-client.js";
import { HttpDecider } from "../sdk/client/http-decider.js";
import { ToolGuard } from "../sdk/guard/tool.js";
import { loadToolMap } from "../sdk/mcp/tool-map.js";
import { startChildServer, withoutCredentials } from "../sidecar/mcp/child-server.js";
import { draftMap, formatDraft, readServerTools } from "../sidecar/mcp/draft-map.js";
import { HttpServer } from "../sidecar/mcp/http-server.js";
import { StdioProxy } from "../sidecar/mcp/stdio-proxy.js";
import type { OpenUpstream } from "../sidecar/mcp/upstream.js";
import { ChainFile, type HeldTask } from "./chain-file.js";
import { parsePairs } from "./inputs.js";
import { printable, type Outcome } from "./output.js";
import { findService, type ServiceOptions } from "./service-link.js";

/** Long enough for a walk of a directory, or for the service to restart. */
const DECISION_TIMEOUT_MS = 8000;
/** A timer can wait for 24 days. */
const MAX_TIMEOUT_S = 1_000_000;

interface ServerOptions {
  upstream?: string;
  headersFile?: string;
  timeout: number;
}

interface ProxyOptions extends ServerOptions, ServiceOptions {
  tools: string;
  chain: string;
  context?: string[];
  filesystemRoot?: string[];
  waitForApproval?: number;
}

const report = (text: string): void => void process.stderr.write(`hopgate: ${printable(text)}\n`);

const timeoutMsOf = ({ timeout }: ServerOptions): number => 1000 * Math.min(timeout, MAX_TIMEOUT_S);

function upstreamOf({ upstream, headersFile }: ServerOptions, command: string[], env: NodeJS.ProcessEnv): OpenUpstream {
  if ((upstream === undefined) === (command.length === 0))
    throw new InputError("give the server's command after --, or its URL with --upstream, and not both");
  if (upstream === undefined) {
    if (headersFile !== undefined) throw new InputError("--headers-file is for --upstream");
    return (listener) => startChildServer(command, env, listener);
  }
  const url = URL.parse(upstream);
  if (!url || !/^https?:$/.test(url.protocol) || url.username !== "" || url.password !== "")
    throw new InputError("--upstream must be an http or https URL; give any credentials with --headers-file");
  const headers = headersFile === undefined ? {} : readHeadersFile(headersFile);
  return (listener) => new HttpServer(url, headers, listener);
}

export async function proxy(options: ProxyOptions, ...command: string[]): Promise<never> {
  if (options.tools === "-") throw new InputError("--tools must be a file, since standard input carries the messages");
  const map = loadToolMap(options.tools);
  const chain = new ChainFile(options.chain, parsePairs("--context", options.context));
  const service = await findService(options, "decide", options.filesystemRoot ? undefined : chain.task().holder);
  const openUpstream = upstreamOf(options, command, withoutCredentials(service.token, service.secretVariables));
  const tools = new ToolGuard(
    new AgentClient(new HttpDecider({ ...service, timeoutMs: DECISION_TIMEOUT_MS }), undefined),
    {
      audienceOf: (task) => (task as HeldTask).holder,
      onRefusal: (refusal, tool) => report(`${tool} is refused: ${refusal.message}`),
      filesystemRoots: options.filesystemRoot,
      approvalWaitMs: 1000 * (options.waitForApproval ?? 0),
    },
  );
  const running = new StdioProxy({
    input: process.stdin,
    output: process.stdout,
    map,
    tools,
    openUpstream,
    report,
    tasksOf: () => [chain.task()],
    timeoutMs: timeoutMsOf(options),
  });
  chain.watch(() => running.relay.announceToolsChanged());
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => running.stop());
  // A host that has gone must not leave its server running.
  process.stdout.removeAllListeners("error").on("error", () => running.stop());
  const cause = await running.ended;
  if (cause !== undefined) report(`the MCP server ${cause}`);
  await new Promise((resolve) => process.stdout.write("", resolve));
  process.exit(cause === undefined ? 0 : 2);
}

export async function map(options: ServerOptions, ...command: string[]): Promise<Outcome> {
  const env = withoutCredentials(process.env.HOPGATE_TOKEN);
  const found = await readServerTools(upstreamOf(options, command, env), timeoutMsOf(options), report);
  const draft = draftMap(found);
  return { yes: true, json: draft, lines: formatDraft(draft, found).trimEnd().split("\n").map(printable) };
}
