import type { ErrorObject, Options } from "ajv";
import { closest, distance } from "fastest-levenshtein";
import { quote } from "./errors.js";

/** The schemas are our own, so they are not checked. Optimizing takes a third of a compilation, and V8 does it again. */
export const AJV_OPTIONS: Options = {
  verbose: true,
  strict: false,
  validateSchema: false,
  meta: false,
  code: { optimize: false },
};

export type Path = (string | number)[];

export interface Problem {
  path: Path;
  message: string;
}

export function formatPath(path: Path): string {
  const step = (name: string | number): string =>
    typeof name === "string" && /^[\w-]{1,64}$/.test(name) ? `.${name}` : `[${quote(name)}]`;
  return path.map(step).join("").replace(/^\./, "");
}

/** "; did you mean …?" if `word` is a near miss of one of `known`. */
export function suggestion(word: unknown, known: readonly string[]): string {
  if (typeof word !== "string" || word.length > 64 || known.length === 0) return "";
  const nearest = closest(word.toLowerCase(), known);
  return distance(word.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, nearest.length / 4)
    ? `; did you mean ${nearest}?`
    : "";
}

/** Words the errors of an Ajv instance that has AJV_OPTIONS. */
export function describeSchemaErrors(errors: ErrorObject[]): Problem[] {
  return errors.filter(({ keyword }) => keyword !== "if").map(describe);
}

function describe({ instancePath, keyword, params, parentSchema, data, message }: ErrorObject): Problem {
  const path: Path = instancePath
    .split("/")
    .slice(1)
    .map((step) => (/^\d+$/.test(step) ? Number(step) : step.replaceAll("~1", "/").replaceAll("~0", "~")));
  const { properties = {}, description } = (parentSchema ?? {}) as { properties?: object; description?: string };
  switch (keyword) {
    case "additionalProperties":
    case "unevaluatedProperties": {
      const name = String(params.additionalProperty ?? params.unevaluatedProperty);
      return { path: [...path, name], message: `is not a known member${suggestion(name, Object.keys(properties))}` };
    }
    case "required":
      return { path: [...path, String(params.missingProperty)], message: "is required" };
    case "enum": {
      const allowed = params.allowedValues as string[];
      return {
        path,
        message: `must be one of ${allowed.join(", ")}, not ${quote(data)}${suggestion(data, allowed.map(String))}`,
      };
    }
    case "pattern":
      return { path, message: `must be ${description ?? `like ${String(params.pattern)}`}` };
    case "not":
      return { path, message: `is refused: ${description ?? "it is not allowed here"}` };
    default:
      return { path, message: message ?? "is not valid" };
  }
}
