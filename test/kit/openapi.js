import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { parse } from "yaml";
import { ROOT } from "./machine.js";

export const definition = parse(readFileSync(join(ROOT, "openapi.yaml"), "utf8"));
const ajv = new Ajv2020({ strict: false }).addSchema(definition, "api");
const escape = (name) => encodeURIComponent(name.replaceAll("/", "~1"));

export function assertMatches(pointer, value) {
  const validate = ajv.getSchema(`api${pointer}`);
  assert.ok(validate(value), `${pointer}: ${ajv.errorsText(validate.errors)}: ${JSON.stringify(value).slice(0, 500)}`);
}

/** Holds a response to what openapi.yaml says of its route and status. */
export function assertConforms(method, path, status, type, body) {
  const route = Object.keys(definition.paths).find((template) =>
    new RegExp(`^${template.replace("{id}", "[^/]+")}(\\?|$)`).test(path),
  );
  const declared = definition.paths[route]?.[method.toLowerCase()]?.responses[status];
  assert.ok(declared || status >= 400, `${method} ${path} may not answer ${status}`);
  if (status === 204) return;
  const response = declared
    ? (declared.$ref ?? `#/paths/${escape(route)}/${method.toLowerCase()}/responses/${status}`)
    : "#/components/responses/Problem";
  assertMatches(`${response}/content/${escape(type.split(";")[0])}/schema`, body);
}
