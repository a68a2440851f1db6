import { StreamResponse } from "@a2a-js/sdk";
import { legacyPushNotificationToV1StreamResponse } from "@a2a-js/sdk/compat/v0_3";
import { V03PushNotificationSerializer } from "@a2a-js/sdk/compat/v0_3/server";
import type { RequestHandler } from "express";
import { InputError, withSubject } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { now } from "../../core/base/time.js";
import { Refusal, refusalOf } from "../../sdk/client/errors.js";
import { endToEndHeaders } from "../http/headers.js";
import { sendJson } from "../http/respond.js";
import type { Reporter } from "../setup/reporter.js";
import { isPrivateAddress } from "./addresses.js";
import type { Destination, Destinations } from "./destinations.js";
import { forward } from "./forward.js";
import type { PushUrls, Webhook } from "./push-urls.js";

const refusal = (message: string): Refusal => refusalOf(undefined, [{ code: "scope_not_granted", message }]);

/** In the version of A2A that the webhook's owner speaks, which need not be the agent's. */
function translated(body: unknown, { isLegacy }: Webhook): { json: string; type: string } {
  if (!isRecord(body)) throw new InputError("it is not a JSON object");
  const type = isLegacy ? "application/json" : "application/a2a+json";
  if (isLegacy === "kind" in body) return { json: JSON.stringify(body), type };
  if (isLegacy)
    return { json: new V03PushNotificationSerializer().serialize(StreamResponse.fromJSON(body)).body, type };
  return { json: JSON.stringify(StreamResponse.toJSON(legacyPushNotificationToV1StreamResponse(body))), type };
}

async function destinationOf({ url, granted, exp }: Webhook, destinations: Destinations): Promise<Destination> {
  if (now() >= exp) throw refusal("The webhook was set more than a week ago; its owner must set it again");
  const found = await destinations.find(new URL(url));
  const addresses = found.addresses.filter(
    (address) => !isPrivateAddress(address) || (granted?.includes(address) ?? true),
  );
  if (addresses.length === 0) throw refusal("The webhook now leads to a private address that was not granted");
  return { ...found, addresses };
}

/** Posts what the agent pushes to the webhook that its URL stands for. */
export function pushRoute(pushUrls: PushUrls, destinations: Destinations, reporter: Reporter): RequestHandler {
  return async (request, response) => {
    reporter.received("push");
    try {
      const webhook = pushUrls.open(request.path);
      if (!webhook) throw refusal("This is not a URL that the sidecar gave for a webhook");
      const destination = await destinationOf(webhook, destinations);
      const { json, type } = withSubject("The notification is not one of A2A's", () =>
        translated(request.body, webhook),
      );
      const headers = {
        ...endToEndHeaders(request.headers),
        "content-type": type,
        "content-length": Buffer.byteLength(json),
      };
      forward(destination, { method: "POST", headers }, response, (error) => {
        reporter.failed("push", "a webhook", error);
        sendJson(response, 502, { message: "The webhook cannot be reached" });
      }).end(json);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      reporter.refused("push", error);
      sendJson(response, 403, { message: error.message });
    }
  };
}
