import { exchange } from "../decide/exchange.js";
import { LoginRefused } from "../login/request.js";
import type { BodyReader } from "../../core/listen/body.js";
import { sendJson } from "./respond.js";
import { authenticate, type RouteContext, type Routes } from "./routes.js";

export function loginRoutes({ service, metrics }: RouteContext, bodies: BodyReader): Routes {
  return {
    "/v1/token": {
      post: async (request, response) => {
        const client = authenticate(service, request, "decide");
        try {
          const issued = await bodies.read(
            request,
            (form) => exchange(service, client, form as URLSearchParams),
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
