// From a tool's arguments to the actions that are judged, and from what those resolved to back to its arguments.
import type { Action, Context } from "../../core/api/types.js";
import { InputError } from "../../core/base/errors.js";
import { isStringArray } from "../../core/base/json.js";
import { actionForm } from "../../core/grant/scope.js";
import { toUrl } from "../../core/resolve/host.js";
import { substitute } from "../../core/resolve/variables.js";
import { DecisionUnavailable } from "../client/errors.js";
import type { ResourceArgument, Tool } from "./tool-spec.js";

const MAX_ACTIONS = 256;

type Args = Record<string, unknown>;

export interface ToolCall {
  actions: Action[];
  /** The resource arguments as the tool must get them, given each action's `resolved`. */
  toOpen(resolved: string[][], context: Context | undefined): Args;
}

function namedBy({ name, optional, expands }: ResourceArgument, args: Args): string[] {
  const value = Object.hasOwn(args, name) ? args[name] : undefined;
  if (typeof value === "string") return [value];
  if (optional && (value === undefined || value === null)) return [];
  // Many tools take an empty list for "everything", or for the current directory.
  if (!expands && isStringArray(value) && (optional || value.length > 0)) return value;
  throw new InputError(`The argument ${name} must be a string${expands ? "" : ", or a list of one or more"}`);
}

/** A literal URL has no variables, and `%7B` is the same to its server. */
function asResource(named: string, scope: string, { expands }: ResourceArgument): string {
  return !expands && actionForm(scope) === "network" ? named.replaceAll("${", "$%7B") : named;
}

function opensOf(action: Action, resolved: string[] | undefined, context: Context | undefined): string[] {
  if (!resolved) throw new DecisionUnavailable("The service's answer does not say what to open; check url");
  if (actionForm(action.scope) === "file") return resolved;
  // The service judged the host; the tool needs the whole URL, spelt so that every parser finds that host.
  return [(toUrl(substitute(action.resource as string, context)) as URL).href];
}

function theOne([path, another]: string[]): string {
  if (path === undefined || another !== undefined)
    throw new DecisionUnavailable("The service's answer does not have one path for a literal name; check url");
  return path;
}

/** `args` is JSON. Throws an InputError if a resource is absent or of the wrong type. */
export function toolCallOf(tool: Tool, args: Args, omitted: string[]): ToolCall {
  const parts: Action[] = tool.scope === undefined ? [] : [{ scope: tool.scope }];
  const positions = tool.resources.map((argument) => {
    // Only a read follows a last link. A tool that also writes, as a move does, must get the link itself.
    const deciding = Math.max(
      0,
      argument.uses.findIndex(({ scope }) => scope !== "fs:read"),
    );
    return namedBy(argument, args).map((named) => {
      const first = parts.length;
      for (const { scope, as } of argument.uses)
        parts.push({ scope, resource: asResource(named, scope, argument), as });
      return first + deciding;
    });
  });
  if (parts.length === 0) throw new InputError("The call names nothing to open; give at least one resource");
  if (parts.length > MAX_ACTIONS)
    throw new InputError(`The call needs ${parts.length} checks, and ${MAX_ACTIONS} is the most; name fewer resources`);

  const actions = parts.map(({ scope, resource, as }, index): Action =>
    index === 0
      ? { scope, resource, as, args, omitted: omitted.length > 0 ? omitted : undefined }
      : { scope, resource, as, same_call: true },
  );
  return {
    actions,
    toOpen(resolved, context) {
      const opened = tool.resources.flatMap(({ name, expands }, index): [string, unknown][] => {
        const opens = (positions[index] ?? []).map((at) => opensOf(actions[at] as Action, resolved[at], context));
        if (opens.length === 0) return [];
        if (expands) return [[name, opens[0]]];
        return [[name, Array.isArray(args[name]) ? opens.map(theOne) : theOne(opens[0] as string[])]];
      });
      return Object.fromEntries(opened);
    },
  };
}
