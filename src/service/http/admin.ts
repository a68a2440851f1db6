import type { Overview } from "../../core/api/types.js";
import { queryChecker, schemaChecker } from "../../core/api/validate.js";
import { InputError, Unavailable } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import { explain } from "../audit/reader.js";
import { configuredAgents } from "../decide/revocation-names.js";
import { lift, revoke } from "../decide/revoke.js";
import { pageOfRevocations } from "../state/revocation-pages.js";
import { sendJson } from "./respond.js";
import { authenticate, withBody, type RouteContext, type Routes } from "./routes.js";

const MAX_SEARCHES = 4;

const checkRevocation = schemaChecker("RevocationRequest");
const checkListing = queryChecker("listRevocations");
const checkOverview = queryChecker("getOverview");
const checkSearch = queryChecker("searchDecisions");

/** The security team's routes: revocations, the decision log and the policy's status. */
export function adminRoutes(context: RouteContext): Routes {
  const { service, status, metrics, logger } = context;
  let searches = 0;
  return {
    "/v1/revocations": {
      post: async (request, response) => {
        const revocation = await withBody(context, request, undefined, (body, client) =>
          revoke(checkRevocation(body), client, service),
        );
        logger.info({ revocation }, "revocation added");
        metrics.revocationsChanged("added");
        sendJson(response, 201, revocation);
      },
      get: async (request, response) => {
        authenticate(context, request, "admin");
        sendJson(
          response,
          200,
          await pageOfRevocations(service.store.revocations(), checkListing({ ...request.query })),
        );
      },
    },
    "/v1/revocations/:id": {
      delete: async (request, response) => {
        const client = authenticate(context, request, "admin");
        const id = String(request.params.id);
        await lift(id, client, service);
        logger.info({ id, client: client.id }, "revocation lifted");
        metrics.revocationsChanged("lifted");
        response.status(204).end();
      },
    },
    "/v1/decisions": {
      get: async (request, response) => {
        authenticate(context, request, "admin");
        const search = checkSearch({ ...request.query });
        if (searches >= MAX_SEARCHES) throw new Unavailable("Too many searches are under way; try again shortly");
        const abandoned = new AbortController();
        response.on("close", () => {
          abandoned.abort(new InputError("The client went away"));
        });
        searches++;
        sendJson(
          response,
          200,
          await service.records.search(search, { signal: abandoned.signal }).finally(() => searches--),
        );
      },
    },
    "/v1/decisions/:id": {
      get: async (request, response) => {
        authenticate(context, request, "admin");
        const decision = await service.records.find(String(request.params.id));
        if (!decision) throw new InputError("The log has no decision with this id", 404);
        sendJson(response, 200, explain(decision, service.configured.masker));
      },
    },
    "/v1/overview": {
      get: async (request, response) => {
        authenticate(context, request, "admin");
        const { minutes = 60 } = checkOverview({ ...request.query });
        const [tallies, pending] = await Promise.all([
          service.records.tallies(),
          service.store.pendingApprovals(now()),
        ]);
        const agents = configuredAgents(service.configured.config);
        sendJson(response, 200, {
          ...tallies.overview(minutes),
          agents,
          pending_approvals: pending.length,
        } satisfies Overview);
      },
    },
    "/v1/policy": {
      get: async (request, response) => {
        authenticate(context, request, "admin");
        sendJson(response, 200, await status.policy());
      },
    },
  };
}
