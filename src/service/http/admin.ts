import { queryChecker, schemaChecker } from "../../core/api/validate.js";
import { logDirectory } from "../audit/format.js";
import { Masker } from "../audit/mask.js";
import { explainDecision } from "../audit/read.js";
import { searchDecisions } from "../audit/search.js";
import { InputError, Unavailable } from "../../core/base/errors.js";
import { lift, revoke } from "../decide/revoke.js";
import type { Door, Routes } from "./app.js";
import type { Bodies } from "./body.js";
import type { Clients } from "./clients.js";
import { sendJson } from "./respond.js";

const MAX_SEARCHES = 4;

const checkRevocation = schemaChecker("RevocationRequest");
const checkListing = queryChecker("listRevocations");
const checkSearch = queryChecker("searchDecisions");

/** The security team's routes: revocations, the decision log and the policy's status. */
export function adminRoutes({ service, overview, metrics, logger }: Door, clients: Clients, bodies: Bodies): Routes {
  const log = logDirectory(service.config.state_dir);
  const masker = new Masker(service.config.decision_log.mask);
  let searches = 0;
  return {
    "/v1/revocations": {
      post: async (request, response) => {
        const client = clients.authenticate(request);
        const revocation = await bodies.with(request, (body) => revoke(checkRevocation(body), client, service));
        logger.info({ revocation }, "revocation added");
        metrics.revocationsChanged("added");
        sendJson(response, 201, revocation);
      },
      get: (request, response) => {
        clients.authenticate(request, "admin");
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
        const client = clients.authenticate(request, "admin");
        const id = String(request.params.id);
        await lift(id, client, service);
        logger.info({ id, client: client.id }, "revocation lifted");
        metrics.revocationsChanged("lifted");
        response.status(204).end();
      },
    },
    "/v1/decisions": {
      get: async (request, response) => {
        clients.authenticate(request, "admin");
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
          await searchDecisions([log], search, { signal: abandoned.signal }).finally(() => searches--),
        );
      },
    },
    "/v1/decisions/:id": {
      get: (request, response) => {
        clients.authenticate(request, "admin");
        const decision = explainDecision(log, String(request.params.id), masker);
        if (!decision) throw new InputError("This replica's log has no decision with this id", 404);
        sendJson(response, 200, decision);
      },
    },
    "/v1/policy": {
      get: async (request, response) => {
        clients.authenticate(request, "admin");
        sendJson(response, 200, await overview.policy());
      },
    },
  };
}
