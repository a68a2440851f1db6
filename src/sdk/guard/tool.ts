import type { Action, DecideRequest, Reason } from "../../core/api/types.js";
import { actionForm } from "../../core/grant/scope.js";
import { toUrl } from "../../core/resolve/host.js";
import { substitute } from "../../core/resolve/variables.js";
import { DecisionUnavailable, Refusal, refusalOf } from "../client/errors.js";
import type { Hopgate } from "../client/hopgate.js";
import type { LocalFiles } from "./local-files.js";
import type { GuardedTask } from "../client/task.js";

export interface ToolSpec<Resource extends string = string, Name extends string = string> {
  /** What the tool does, such as `crm.read` or `fs:read`. */
  scope: string;
  /** For `fs:` and `net:` scopes, the argument that holds the path, pattern or URL. */
  resource?: Resource;
  /** How a file resource is read: as a literal `path`, as an `entry` with nothing beneath it, or as a `pattern`. */
  as?: Action["as"];
  /** Arguments that are neither judged nor logged, such as a document's text. */
  omit?: Name[];
}

/** What a tool returns in place of its result. It is plain JSON, to hand to the model. */
export interface Denial {
  denied: true;
  /** One paragraph: what was refused, why, and what to do. */
  message: string;
  reasons: Pick<Reason, "code" | "message">[];
  /** True if the same call may succeed later, because no decision was had. */
  retryable: boolean;
  decision_id?: string;
}

export async function callTool<Result>(
  gate: Hopgate,
  files: LocalFiles | undefined,
  spec: ToolSpec,
  given: object,
  body: (args: object) => Result | Promise<Result>,
): Promise<Result | Denial> {
  const { task } = gate;
  if (!task)
    throw new Error(
      `The ${spec.scope} tool was called outside a guarded task; call it from a guarded A2A handler, or inside gate.run()`,
    );
  const entries = Object.entries(given);
  const isOmitted = ([name]: [string, unknown]): boolean =>
    spec.omit?.includes(name) === true && name !== spec.resource;
  // A copy, so that the body sees what was judged even if the caller's object changes meanwhile.
  const judged = JSON.parse(JSON.stringify(Object.fromEntries(entries.filter((entry) => !isOmitted(entry))))) as Record<
    string,
    unknown
  >;
  const omitted = Object.fromEntries(entries.filter(isOmitted));
  let opens: string[];
  try {
    opens = await admit(gate, files, task, spec, judged, Object.keys(omitted));
  } catch (error) {
    if (error instanceof Refusal) return toDenial(spec.scope, error);
    throw error;
  }
  return body({
    ...omitted,
    ...judged,
    ...(spec.resource !== undefined && { [spec.resource]: opens }),
  });
}

async function admit(
  gate: Hopgate,
  files: LocalFiles | undefined,
  { chain, id, context, narrow }: GuardedTask,
  { scope, resource: name, as }: ToolSpec,
  args: Record<string, unknown>,
  omitted: string[],
): Promise<string[]> {
  const resource = name === undefined ? undefined : args[name];
  if (name !== undefined && typeof resource !== "string")
    throw refusalOf(undefined, [{ code: "unresolvable", message: `The argument ${name} must be a string` }]);
  const action: Action = {
    scope,
    resource: resource as string | undefined,
    as,
    args,
    omitted: omitted.length > 0 ? omitted : undefined,
  };
  const request: DecideRequest = {
    phase: "act",
    chain,
    audience: gate.agent.id,
    task: { id, context, actions: [action] },
    narrow,
  };
  if (files && actionForm(scope) === "file") return files.admit(request, action);
  const opens = (await gate.require(request)).resolved?.[0];
  if (!opens) throw new DecisionUnavailable("The service's answer does not say what to open; check url");
  // The service judged the host; the tool needs the whole URL, spelt so that every parser finds that host.
  return actionForm(scope) === "network" ? [(toUrl(substitute(resource as string, context)) as URL).href] : opens;
}

function toDenial(scope: string, refusal: Refusal): Denial {
  const retryable = refusal instanceof DecisionUnavailable && (refusal.status === undefined || refusal.status >= 500);
  const reasons =
    refusal.decision?.reasons.map(({ code, message }) => ({ code, message })) ??
    refusal.codes.map((code) => ({ code, message: refusal.message }));
  const advice = retryable
    ? "You may try again shortly."
    : "The same call will be refused again: change it, or report that the task needs more authority.";
  return {
    denied: true,
    message: `${scope} was not run. ${refusal.message}. ${advice}`,
    reasons,
    retryable,
    decision_id: refusal.decisionId,
  };
}
