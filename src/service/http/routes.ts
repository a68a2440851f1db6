import type { IncomingMessage } from "node:http";
import type { RequestHandler } from "express";
import type { Logger } from "pino";
import type { PolicyStatus } from "../../core/api/types.js";
import { InputError } from "../../core/base/errors.js";
import type { BodyReader } from "../../core/listen/body.js";
import type { Connections } from "../../core/listen/connections.js";
import type { Service } from "../decide/service.js";
import type { ClientConfig, Role } from "../trust/clients.js";
import type { Metrics } from "./metrics.js";

/** What only the primary process knows. */
export interface ClusterStatus {
  ready(): Promise<boolean>;
  metrics(): Promise<string>;
  policy(): Promise<PolicyStatus>;
}

/** What the routes work with. */
export interface RouteContext {
  service: Service;
  status: ClusterStatus;
  metrics: Metrics;
  logger: Logger;
  bodies: BodyReader;
  connections: Connections;
}

export type Routes = Record<string, Partial<Record<"get" | "post" | "delete", RequestHandler>>>;

export function authenticate(
  { service, connections }: RouteContext,
  { headers, socket }: IncomingMessage,
  role?: Role,
): ClientConfig {
  const token = /^bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
  if (token === undefined)
    throw new InputError("The request needs the header Authorization: Bearer <a client's token>, once", 401);
  const client = service.configured.clients.authenticate(token, role);
  connections.claim(socket, client.id);
  return client;
}

/** Reads a client's body, within its share and its rate, and gives both to `use`. */
export function withBody<T>(
  context: RouteContext,
  request: IncomingMessage,
  role: Role | undefined,
  use: (body: unknown, client: ClientConfig) => Promise<T>,
  parse?: (bytes: Buffer) => unknown,
): Promise<T> {
  const { service, bodies } = context;
  const { clients } = service.configured;
  const client = authenticate(context, request, role);
  // An admin can always revoke, and an approver answer.
  if (role === "decide" || (role === undefined && !client.roles.includes("admin"))) clients.charge(client);
  // An upload can be made to last, and its token may have been withdrawn by the time that it ends.
  const stillClient = (): ClientConfig =>
    service.configured.clients === clients ? client : authenticate(context, request, role);
  return bodies.read(request, client.id, (body) => use(body, stillClient()), parse);
}
