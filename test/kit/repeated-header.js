import { request } from "undici";

/** Posts with an Authorization header for each value, which `fetch` would join into one. */
export async function postWithEach(authorization, url, body) {
  const headers = { authorization, "content-type": "application/json", "a2a-version": "1.0" };
  const response = await request(url, { method: "POST", headers, body: JSON.stringify(body) });
  return { status: response.statusCode, body: await response.body.json() };
}
