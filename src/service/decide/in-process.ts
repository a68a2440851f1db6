import type { Decider } from "../../core/api/decider.js";
import { traceIdOf } from "../../core/api/trace.js";
import type { Decision } from "../../core/api/types.js";
import { parseStrictJson } from "../../core/base/strict-json.js";
import type { ClientConfig } from "../trust/clients.js";
import { getApproval } from "./approvals.js";
import { checkCall } from "./calls.js";
import { decide } from "./decide.js";
import { exchange } from "./exchange.js";
import { preflight } from "./preflight.js";
import { readCallRequest, readDecideRequest, readUsableRequest } from "./request.js";
import type { Service } from "./service.js";
import { findUsable } from "./usable.js";

/** Requests and answers pass through JSON as they would over HTTP, so that neither side keeps a hold on the other's objects. */
const received = (request: object): unknown => parseStrictJson("The request", JSON.stringify(request));

/** Asks a service in this process, as the client that has `token`. */
export function inProcessDecider(service: Service, token: string): Decider {
  const authenticate = (): ClientConfig => service.configured.clients.authenticate(token, "decide");
  return {
    async decide(request, traceparent) {
      const client = authenticate();
      const { json } = await decide(service, client, readDecideRequest(received(request), client), {
        traceId: traceIdOf(traceparent),
      });
      return JSON.parse(json) as Decision;
    },
    async checkCall(request) {
      return checkCall(service, authenticate(), readCallRequest(received(request)));
    },
    async preflight(request) {
      const client = authenticate();
      return preflight(service, client, readDecideRequest(received(request), client));
    },
    async usable(request) {
      return findUsable(service, authenticate(), readUsableRequest(received(request)));
    },
    async approval(id, waitSeconds) {
      return getApproval(service, authenticate(), id, waitSeconds);
    },
    async exchange(request) {
      return exchange(service, authenticate(), new URLSearchParams(request));
    },
    close: () => Promise.resolve(),
  };
}
