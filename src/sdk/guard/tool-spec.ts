import type { Action } from "../../core/api/types.js";
import { quote } from "../../core/base/errors.js";
import { isRecord, isStringArray } from "../../core/base/json.js";
import { actionForm, formOf } from "../../core/grant/scope.js";
import { refuseUnknownOptions } from "../client/options.js";

/** What a tool does with the path or URL in one argument. */
export interface ResourceUse {
  /** Such as `fs:read`, `fs:write` or `net:egress`. */
  scope: string;
  /** `entry` is a file or directory alone, with nothing beneath it. `path` unless given. */
  as?: "path" | "entry";
  /** The argument may be absent or an empty list. Only for a tool that then opens nothing in its place. */
  optional?: boolean;
}

export type ResourceSpec = string | ResourceUse | readonly (string | ResourceUse)[];

/** What a tool does. It needs `scope`, `resources` or both. */
export interface ToolSpec<Resource extends string = string, Name extends string = string> {
  /** Such as `crm.read`. With `resource`, an `fs:` or `net:` scope. */
  scope?: string;
  /** The arguments that hold a path or URL, or a list of them. Each becomes what to open, and keeps its shape. */
  resources?: { readonly [Argument in Name]?: ResourceSpec };
  /** In place of `resources`: the one argument that holds a pattern. It becomes the list of its matches. */
  resource?: Resource;
  /** How `resource` is read: as a literal `path`, as an `entry` with nothing beneath it, or as a `pattern`. */
  as?: "path" | "entry" | "pattern";
  /** Arguments that are neither judged nor logged, such as a document's text. */
  omit?: readonly Name[];
}

export interface ResourceArgument {
  name: string;
  uses: Pick<Action, "scope" | "as">[];
  optional: boolean;
  /** It is one string, and the tool gets the list of all that it stands for. */
  expands: boolean;
}

/** A spec that has been checked. */
export interface Tool {
  /** What a denial calls it. */
  name: string;
  /** The scope that takes no resource, if it has one. */
  scope: string | undefined;
  resources: ResourceArgument[];
  omit: string[];
}

const takesResource = (scope: unknown): scope is string =>
  typeof scope === "string" && /^(fs|net):[a-z][a-z0-9_-]*$/.test(scope);

export const scopesOf = ({ scope, resources }: Pick<Tool, "scope" | "resources">): string[] => [
  ...new Set([
    ...(scope === undefined ? [] : [scope]),
    ...resources.flatMap(({ uses }) => uses.map((use) => use.scope)),
  ]),
];

/** Throws a TypeError for a spec that would leave anything unjudged. */
export function readToolSpec(spec: unknown, name?: string): Tool {
  if (!isRecord(spec)) throw new TypeError('a tool must be an object, such as { scope: "crm.read" }');
  refuseUnknownOptions("a tool", spec, ["scope", "resources", "resource", "as", "omit"]);
  const { omit = [] } = spec;
  if (!isStringArray(omit)) throw new TypeError("a tool's omit must be a list of its arguments' names");
  const parts = spec.resource === undefined ? readLiteralForm(spec) : readPatternForm(spec);
  const isResource = (argument: string): boolean => parts.resources.some((resource) => resource.name === argument);
  return { ...parts, name: name ?? scopesOf(parts).join(" and "), omit: omit.filter((one) => !isResource(one)) };
}

function readPatternForm({
  scope,
  resources,
  resource,
  as,
}: Record<string, unknown>): Pick<Tool, "scope" | "resources"> {
  if (resources !== undefined) throw new TypeError("a tool takes resources or resource, not both");
  if (typeof resource !== "string" || !takesResource(scope))
    throw new TypeError(
      "a tool's resource must be an argument's name, and its scope one such as fs:read or net:egress",
    );
  const uses = [{ scope, as: readAs(scope, as, ["path", "entry", "pattern"]) }];
  return { scope: undefined, resources: [{ name: resource, uses, optional: false, expands: true }] };
}

function readLiteralForm({ scope, resources = {}, as }: Record<string, unknown>): Pick<Tool, "scope" | "resources"> {
  if (as !== undefined) throw new TypeError('as belongs to a resource: resources: { path: { scope, as: "entry" } }');
  if (!isRecord(resources)) throw new TypeError('a tool\'s resources must be an object, such as { path: "fs:read" }');
  if (takesResource(scope))
    throw new TypeError(`${scope} needs the argument that it opens, as in resources: { path: "${scope}" }`);
  if (scope !== undefined && !isOneOperation(scope))
    throw new TypeError(`a tool's scope must be one operation, such as crm.read, and is ${quote(scope)}`);
  if (scope === undefined && Object.keys(resources).length === 0)
    throw new TypeError("a tool needs a scope, or at least one of resources");
  return { scope, resources: Object.entries(resources).map(([name, uses]) => readResource(name, uses)) };
}

/** A chain of another profile may grant `fs:read:/data` as a plain word. */
function isOneOperation(scope: unknown): scope is string {
  return typeof scope === "string" && ["literal", "opaque"].includes(formOf(scope, "adc-04") ?? "");
}

function readResource(name: string, spec: unknown): ResourceArgument {
  const subject = `the resource ${quote(name)}`;
  const listed = [spec].flat().map((use) => (isRecord(use) ? use : { scope: use }));
  const uses = listed.map((use) => {
    refuseUnknownOptions(subject, use, ["scope", "as", "optional"]);
    const { scope, as, optional = false } = use;
    if (!takesResource(scope))
      throw new TypeError(`${subject} needs a scope such as fs:read, fs:write or net:egress, and has ${quote(scope)}`);
    if (typeof optional !== "boolean") throw new TypeError(`optional must be true or false in ${subject}`);
    return { scope, as: readAs(scope, as, ["path", "entry"]) ?? (actionForm(scope) === "file" ? "path" : undefined) };
  });
  if (new Set(uses.map(({ scope }) => actionForm(scope))).size !== 1)
    throw new TypeError(`${subject} needs one or more scopes, all fs: or all net:`);
  return { name, uses, optional: listed.every(({ optional }) => optional === true), expands: false };
}

function readAs(scope: string, as: unknown, known: readonly string[]): Action["as"] {
  if (as === undefined) return undefined;
  if (actionForm(scope) !== "file" || !known.includes(as as string))
    throw new TypeError(`as is for an fs: scope, and must be one of ${known.join(", ")}`);
  return as as Action["as"];
}
