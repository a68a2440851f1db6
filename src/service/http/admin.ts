import { queryChecker, schemaChecker } from "../../core/api/validate.js";
import { InputError, Unavailable } from "../../core/base/errors.js";
import { explain } from "../audit/reader.js";
import { lift, revoke } from "../decide/revoke.js";
import type { BodyReader } from "../../core/listen/body.js";
import { sendJson } from "./respond.js";
import { authenticate, type RouteContext, type Routes } from "./routes.js";

const MAX_SEARCHES = 4;

const checkRevocation = schemaChecker("RevocationRequest");
const checkListing = queryChecker("listRevocations");
const checkSearch = queryChecker("searchDecisions");

/** The security team's routes: revocations, the decision log and the policy's status. */
export function adminRoutes({ service, status, metrics, logger }: RouteContext, bodies: BodyReader): Routes {
  let searches = 0;
  return {
    "/v1/revocations": {
      post: async (request, response) => {
        const client = authenticate(service, request);
        const revocation = await bodies.read(request, (body) => revoke(checkRevocation(body), client, service));
        logger.info({ revocation }, "revocation added");
        metrics.revocationsChanged("added");
        sendJson(response, 201, revocation);
      },
      get: (request, response) => {
        authenticate(service, request, "admin");
        const { limit } = checkListing({ ...request.query });
        const revocations = service.store.revocations().list();
        sendJson(response, 200, {
          revocations: limit ? revocations.slice(-limit) : revocations,
          total: revocations.length,
        });
      },
    },
    "/v1/revocations/:id": {
      delete: async (request, response) => {
        const client = authenticate(service, request, "admin");
        const id = String(request.params.id);
        await lift(id, client, service);
        logger.info({ id, client: client.id }, "revocation lifted");
        metrics.revocationsChanged("lifted");
        response.status(204).end();
      },
    },
    "/v1/decisions": {
      get: async (request, response) => {
        authenticate(service, request, "admin");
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
        authenticate(service, request, "admin");
        const decision = await service.records.find(String(request.params.id));
        if (!decision) throw new InputError("This replica's log has no decision with this id", 404);
        sendJson(response, 200, explain(decision, service.configured.masker));
      },
    },
    "/v1/policy": {
      get: async (request, response) => {
        authenticate(service, request, "admin");
        sendJson(response, 200, await status.policy());
      },
    },
  };
}
