import type { IncomingHttpHeaders } from "node:http";
import { withHandle } from "../tasks/baggage.js";

/** RFC 9110, section 7.6.1, and those that Node has acted on already. */
const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect|host)$/;

/** What a proxy passes on, with `handle` in place of any that it came with. */
export function endToEndHeaders(headers: IncomingHttpHeaders, handle?: string): IncomingHttpHeaders {
  const named = (headers.connection ?? "").split(",").map((name) => name.trim().toLowerCase());
  // Without its length a body would be read as the next request.
  const isKept = (name: string): boolean =>
    name === "content-length" || !(HOP_BY_HOP.test(name) || named.includes(name));
  const all = Object.entries({ ...headers, baggage: withHandle(headers.baggage, handle) });
  return Object.fromEntries(all.filter(([name, value]) => value !== undefined && isKept(name)));
}
