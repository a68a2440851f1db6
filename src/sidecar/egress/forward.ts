import {
  Agent,
  request as plainRequest,
  type ClientRequest,
  type ClientRequestArgs,
  type OutgoingHttpHeaders,
  type ServerResponse,
} from "node:http";
import { Agent as TlsAgent, request as tlsRequest } from "node:https";
import { endToEndHeaders } from "../http/headers.js";
import { withoutBrackets } from "./addresses.js";
import { pinnedLookup, type Destination } from "./destinations.js";

export const CONNECT_TIMEOUT_MS = 10_000;

/** A kept connection is used again only for the same addresses, since another task may be granted fewer. */
function keptApart<Base extends Agent>(agent: Base): Base {
  const nameOf = agent.getName.bind(agent);
  agent.getName = (options?: ClientRequestArgs & { addresses?: string[] }) =>
    `${nameOf(options)} ${options?.addresses?.join()}`;
  return agent;
}

const KEEP_ALIVE = { keepAlive: true, timeout: 4000, autoSelectFamily: true };
const plain = { send: plainRequest, agent: keptApart(new Agent(KEEP_ALIVE)) };
const secure = { send: tlsRequest, agent: keptApart(new TlsAgent(KEEP_ALIVE)) };

/** Opens a request whose answer goes to `response` as it comes. Its `Host` is the one that was judged, and no redirect is followed. */
export function forward(
  destination: Destination,
  { method, headers }: { method: string | undefined; headers: OutgoingHttpHeaders },
  response: ServerResponse,
  onFailure: (error: Error) => void,
): ClientRequest {
  const { url, port, addresses } = destination;
  const { send, agent } = url.protocol === "https:" ? secure : plain;
  const target = { host: withoutBrackets(url.hostname), port, addresses, lookup: pinnedLookup(destination) };
  const onward = send({
    ...target,
    agent,
    method,
    path: url.pathname + url.search,
    headers: { ...headers, host: url.host },
  });
  const timer = setTimeout(() => {
    if (onward.socket?.connecting !== false)
      onward.destroy(new Error(`no connection within ${CONNECT_TIMEOUT_MS / 1000} s`));
  }, CONNECT_TIMEOUT_MS);
  onward.on("error", (error) => {
    if (!response.destroyed) onFailure(error);
  });
  onward.on("response", (answer) => {
    if ((answer.statusCode ?? 0) < 200) return void onward.destroy(new Error(`it answered HTTP ${answer.statusCode}`));
    response.writeHead(answer.statusCode as number, endToEndHeaders(answer.headers));
    answer.on("error", () => response.destroy()).pipe(response);
  });
  response.on("close", () => {
    clearTimeout(timer);
    if (!response.writableFinished) onward.destroy();
  });
  return onward;
}
