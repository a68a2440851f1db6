import type { IncomingMessage } from "node:http";
import { Router, type RequestHandler } from "express";
import { isLoopback } from "../../core/base/download.js";
import { InputError, messageOf } from "../../core/base/errors.js";
import { listen, type Listener } from "../../core/listen/listener.js";
import { ToolGuard } from "../../sdk/guard/tool.js";
import { loadToolMap } from "../../sdk/mcp/tool-map.js";
import { peerRoute } from "../a2a/peer-route.js";
import { portOf } from "../egress/destinations.js";
import { EgressGuard } from "../egress/egress-guard.js";
import { EgressProxy } from "../egress/proxy.js";
import { pushRoute } from "../egress/push-route.js";
import { PUSH_PATH, PushUrls } from "../egress/push-urls.js";
import { jsonBodies } from "../http/bodies.js";
import { startChildServer, withoutCredentials } from "../mcp/child-server.js";
import { McpRoute } from "../mcp/http-route.js";
import { HttpServer } from "../mcp/http-server.js";
import type { OpenUpstream } from "../mcp/upstream.js";
import { headersIn, type McpServerConfig } from "../setup/config.js";
import type { Route } from "../setup/metrics.js";
import { createApp } from "./apps.js";
import type { SidecarParts } from "./parts.js";

const OWN_PATHS = /^\/(a2a|mcp|push)\//;

export interface Outbound extends Listener {
  pushUrls: PushUrls;
}

function toolGuardOf({ config, gate, reporter }: SidecarParts, route: Route): ToolGuard {
  return new ToolGuard(gate, {
    audienceOf: () => config.agent.id,
    onRefusal: (refusal) => reporter.refused(route, refusal),
    filesystemRoots: config.filesystem_roots,
    approvalWaitMs: 1000 * config.approval_wait_s,
  });
}

function mcpRouteOf(parts: SidecarParts, name: string, server: McpServerConfig): McpRoute {
  const { command, url = "", tools, timeout_s: timeoutS } = server;
  const headers = headersIn(server);
  const openUpstream: OpenUpstream = (listener) =>
    command
      ? startChildServer(command, withoutCredentials(parts.token), listener)
      : new HttpServer(new URL(url), headers, listener);
  const report = (text: string): void => parts.reporter.logger.warn({ route: "mcp", server: name }, text);
  const options = { map: loadToolMap(tools), tools: toolGuardOf(parts, "mcp"), timeoutMs: 1000 * timeoutS };
  return new McpRoute({ ...options, openUpstream, report }, parts.tasks);
}

/** A page in a browser on the same machine can reach loopback, and must not act under the running tasks. */
const requireLocalCaller: RequestHandler = ({ headers }, _response, next) => {
  const host = URL.parse(`http://${headers.host}`);
  if (!host || !isLoopback(host) || headers.origin !== undefined)
    throw new InputError("Only the agent may call this: its Host must be loopback, and it must have no Origin", 403);
  next();
};

/** What the agent calls: its peers, its MCP servers, its webhooks, and the proxy for everything else. */
export async function startOutbound(parts: SidecarParts): Promise<Outbound> {
  const { config, gate, tasks, destinations, reporter } = parts;
  const egress = new EgressGuard(toolGuardOf(parts, "egress"), destinations);
  const proxy = new EgressProxy(egress, tasks, reporter);
  const routes = Router({ caseSensitive: true });
  const app = createApp(
    reporter.logger,
    "there are /a2a/NAME for each of peers and /mcp/NAME for each of mcp",
    (made) => made.use(requireLocalCaller, routes),
  );
  /** An agent with HTTP_PROXY and no NO_PROXY asks for the sidecar's own paths in a proxy's form. */
  const ownPathOf = ({ url: target = "", socket }: IncomingMessage): string | undefined => {
    if (target.startsWith("/")) return target;
    const url = URL.parse(target);
    return url && isLoopback(url) && portOf(url) === socket.localPort && OWN_PATHS.test(url.pathname)
      ? url.pathname + url.search
      : undefined;
  };
  const abandon =
    (connection: { destroy(): unknown }) =>
    (error: unknown): void => {
      reporter.logger.error({ cause: messageOf(error) }, "a request to the proxy failed");
      connection.destroy();
    };
  const listener = await listen(
    {
      express: app,
      requestTimeoutMs: 0,
      handle(request, response) {
        const path = ownPathOf(request);
        if (path === undefined) proxy.request(request, response).catch(abandon(response));
        else app(Object.assign(request, { url: path }), response);
      },
      connect: (request, socket, head) => void proxy.tunnel(request, socket, head).catch(abandon(socket)),
    },
    { listen: config.outbound },
    reporter.logger,
    "outbound",
  );

  const bodies = jsonBodies(config.max_message_mb << 20);
  const pushUrls = new PushUrls(listener.url, gate.agent.key, config.webhook_hosts, destinations, egress);
  routes.post(`${PUSH_PATH}/:sealed`, bodies, pushRoute(pushUrls, destinations, reporter));
  for (const [name, peer] of Object.entries(config.peers))
    routes.use(
      `/a2a/${name}`,
      peerRoute(gate, { name, config: peer, url: `${listener.url}/a2a/${name}`, tasks, reporter }, bodies),
    );
  const servers = Object.entries(config.mcp).map(([name, server]) => {
    const route = mcpRouteOf(parts, name, server);
    routes
      .route(`/mcp/${name}`)
      .all((_request, _response, next) => {
        reporter.received("mcp");
        next();
      })
      .post(bodies, route.post.bind(route))
      .get(route.get.bind(route))
      .delete(route.delete.bind(route));
    return route;
  });
  return {
    url: listener.url,
    pushUrls,
    async close() {
      await Promise.all([listener.close(), ...servers.map((server) => server.close())]);
    },
  };
}
