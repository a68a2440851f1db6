import type { Action, Reason } from "../../core/api/types.js";
import { actionForm } from "../../core/grant/scope.js";
import { toUrl } from "../../core/resolve/host.js";
import { substitute } from "../../core/resolve/variables.js";
import type { AgentClient } from "../client/agent-client.js";
import { DecisionUnavailable, Refusal, refusalOf } from "../client/errors.js";
import { actRequest, type GuardedTask } from "../client/task.js";
import { LocalFiles } from "./local-files.js";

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

/** An allowed call, with the arguments that the tool must be given. */
export interface AllowedCall {
  args: Record<string, unknown>;
}

/** Judges tool calls. It runs no tool, and is told which task each call is for. */
export class ToolGuard {
  readonly #files: LocalFiles | undefined;

  constructor(
    private readonly client: AgentClient,
    filesystemRoots?: readonly string[],
  ) {
    this.#files = filesystemRoots && new LocalFiles(filesystemRoots, client);
  }

  async judge(task: GuardedTask, spec: ToolSpec, given: object): Promise<AllowedCall | Denial> {
    const entries = Object.entries(given);
    const isOmitted = ([name]: [string, unknown]): boolean =>
      spec.omit?.includes(name) === true && name !== spec.resource;
    const omitted = Object.fromEntries(entries.filter(isOmitted));
    const shown = Object.fromEntries(entries.filter((entry) => !isOmitted(entry)));
    // A copy, so that the tool gets what was judged even if the caller's object changes meanwhile.
    const judged = JSON.parse(JSON.stringify(shown)) as Record<string, unknown>;
    try {
      const opens = await this.#require(task, actionOf(spec, judged, Object.keys(omitted)));
      return { args: { ...omitted, ...judged, ...(spec.resource !== undefined && { [spec.resource]: opens }) } };
    } catch (error) {
      if (error instanceof Refusal) return toDenial(spec.scope, error);
      throw error;
    }
  }

  /** What to open. */
  async #require(task: GuardedTask, action: Action): Promise<string[]> {
    const request = actRequest(this.client.agent.id, task, action);
    const form = actionForm(action.scope);
    if (this.#files && form === "file") return this.#files.admit(request, action);
    const opens = (await this.client.require(request)).resolved?.[0];
    if (!opens) throw new DecisionUnavailable("The service's answer does not say what to open; check url");
    if (form !== "network") return opens;
    // The service judged the host; the tool needs the whole URL, spelt so that every parser finds that host.
    return [(toUrl(substitute(action.resource as string, task.context)) as URL).href];
  }
}

function actionOf({ scope, resource: name, as }: ToolSpec, args: Record<string, unknown>, omitted: string[]): Action {
  const resource = name === undefined ? undefined : args[name];
  if (name !== undefined && typeof resource !== "string")
    throw refusalOf(undefined, [{ code: "unresolvable", message: `The argument ${name} must be a string` }]);
  return {
    scope,
    resource: resource as string | undefined,
    as,
    args,
    omitted: omitted.length > 0 ? omitted : undefined,
  };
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
