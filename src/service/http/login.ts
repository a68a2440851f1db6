import { exchange } from "../decide/exchange.js";
import { LoginRefused } from "../login/request.js";
import { sendJson } from "./respond.js";
import { withBody, type RouteContext, type Routes } from "./routes.js";

export function loginRoutes(context: RouteContext): Routes {
  const { service, metrics } = context;
  return {
    "/v1/token": {
      post: async (request, response) => {
        try {
          const issued = await withBody(
            context,
            request,
            "decide",
            (form, client) => exchange(service, client, form as URLSearchParams),
            (bytes) => new URLSearchParams(bytes.toString()),
          );
          metrics.loggedIn("issued");
          sendJson(response, 200, issued);
        } catch (error) {
          if (!(error instanceof LoginRefused)) throw error;
          metrics.loggedIn(error.code);
          sendJson(response, 400, { error: error.code, error_description: error.message });
        }
      },
    },
  };
}
