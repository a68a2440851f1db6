import { readdirSync, readFileSync } from "node:fs";
import { extname } from "node:path";
import type { RequestHandler } from "express";
import { packagePath } from "../../core/base/files.js";
import type { Routes } from "./routes.js";

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
};

/** The console's files. They hold no data: the page asks the admin API, with a token that its user gives it. */
export function consoleRoutes(): Routes {
  const serve =
    (path: string): RequestHandler =>
    (_, response) => {
      response.set(HEADERS).type(extname(path)).end(readFileSync(path));
    };
  const directory = packagePath("dist/console");
  const servePage = serve(`${directory}/index.html`);
  const assets = readdirSync(directory).filter((name) => /\.(js|css|svg)$/.test(name));
  return {
    "/console": {
      // The page's URLs are relative, so that a proxy may add a prefix. A trailing slash would change their base.
      get: (request, response, next) =>
        request.path.endsWith("/") ? response.redirect("../console") : servePage(request, response, next),
    },
    ...Object.fromEntries(assets.map((name) => [`/console/${name}`, { get: serve(`${directory}/${name}`) }])),
  };
}
