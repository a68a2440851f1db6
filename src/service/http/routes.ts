import type { IncomingMessage } from "node:http";
import type { RequestHandler } from "express";
import type { Logger } from "pino";
import type { PolicyStatus } from "../../core/api/types.js";
import { InputError } from "../../core/base/errors.js";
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
}

export type Routes = Record<string, Partial<Record<"get" | "post" | "delete", RequestHandler>>>;

export function authenticate({ configured }: Service, { headers }: IncomingMessage, role?: Role): ClientConfig {
  const token = /^bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
  if (token === undefined)
    throw new InputError("The request needs the header Authorization: Bearer <a client's token>", 401);
  return configured.clients.authenticate(token, role);
}
