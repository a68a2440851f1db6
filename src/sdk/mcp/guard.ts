import { quote, Unavailable } from "../../core/base/errors.js";
import { isRecord, isStringArray } from "../../core/base/json.js";
import { DecisionUnavailable } from "../client/errors.js";
import type { GuardedTask } from "../client/task.js";
import type { Denial } from "../guard/denial.js";
import { scopesOf, type Tool } from "../guard/tool-spec.js";
import type { ToolGuard } from "../guard/tool.js";
import { Calls, findTwins, refusedCall } from "./calls.js";
import { definitionsIn, digestOf, type Definition, type Definitions } from "./definitions.js";
import { TaskHandles } from "./handles.js";
import {
  CODES,
  errorFor,
  resultFor,
  statelessVersionOf,
  type Members,
  type Request,
  type Response,
} from "./messages.js";
import { ABOUT_ONE_TASK, HOUSEKEEPING } from "./methods.js";
import type { CheckedMap, MappedTool } from "./tool-map.js";

/** What to do with a client's request: answer it here, or send this on and pass its result through `revise`. */
export type Plan = { answer: Response } | { send: Request; revise?: (result: Members) => Members };

/**
 * The tasks that a request may be for, each of which must allow it. With none, only the mapped tools can be listed. It
 * throws a `Refusal` if not even that is allowed.
 */
export type TaskSource = () => GuardedTask[];

function requireTasks(tasksOf: TaskSource): GuardedTask[] {
  const tasks = tasksOf();
  if (tasks.length === 0) throw refusedCall("no_task", "No task is running");
  return tasks;
}

/** A capability is shown only if some method under it is mapped, so that a host does not ask for what is refused. */
const CAPABILITY_PREFIXES = { resources: "resources/", prompts: "prompts/", completions: "completion/" };
const LIST_CHANGES = ["toolsListChanged", "promptsListChanged", "resourcesListChanged"];
const PROTOCOL_PARAMS = ["_meta", "task", "inputResponses", "requestState"];

const only = (members: Members, wanted: (name: string) => boolean): Members =>
  Object.fromEntries(Object.entries(members).filter(([name]) => wanted(name)));

/** What one task was given must not be kept for another, or past a revocation. */
const uncached = (result: Members): Members =>
  "ttlMs" in result || "cacheScope" in result ? { ...result, ttlMs: 0, cacheScope: "private" } : result;

function refusalFor(request: Request, { message, reasons, decision_id: id, retryable }: Denial): Plan {
  const codes = [...new Set(reasons.map(({ code }) => code))];
  const text = `${message} (${codes.join(", ")}${id === undefined ? "" : `; decision ${id}`})`;
  if (request.method === "tools/call")
    return { answer: resultFor(request, { content: [{ type: "text", text }], isError: true }) };
  return { answer: errorFor(request.id, retryable ? CODES.internalError : CODES.refused, text, { codes }) };
}

/** Says what becomes of each request to one server. It knows no transport. */
export class McpGuard {
  readonly #calls: Calls;
  readonly #handles = new TaskHandles();

  constructor(
    private readonly map: CheckedMap,
    private readonly tools: ToolGuard,
    private readonly definitions: Definitions,
    /** For the operator. */
    private readonly report: (text: string) => void,
  ) {
    this.#calls = new Calls(tools);
  }

  /** Housekeeping is planned at once, so that it keeps its order with the notifications around it. */
  plan(request: Request, tasksOf: TaskSource, cancelled: AbortController): Plan | Promise<Plan> {
    const { method, params = {} } = request;
    if (HOUSEKEEPING.has(method)) return { send: request, revise: (result) => this.#withUsableCapabilities(result) };
    const name = method === "tools/call" && typeof params.name === "string" ? params.name : method;
    return this.#judge(request, tasksOf, cancelled).catch((error: unknown) =>
      refusalFor(request, this.tools.deny(quote(name).slice(1, -1), error)),
    );
  }

  async #judge(request: Request, tasksOf: TaskSource, cancelled: AbortController): Promise<Plan> {
    const { id, method, params = {} } = request;
    const twins = findTwins(Object.keys(params));
    if (twins) throw refusedCall("unresolvable", `The request has both ${quote(twins[0])} and ${quote(twins[1])}`);
    if (method === "tools/call") return this.#planToolCall(request, requireTasks(tasksOf), cancelled);
    if (method === "tools/list") return this.#planToolList(request, tasksOf);
    if (method === "tasks/list") return this.#planTaskList(request, requireTasks(tasksOf));
    if (method === "subscriptions/listen") return this.#planSubscription(request, tasksOf);
    if (ABOUT_ONE_TASK.has(method)) return this.#planAboutTask(request, requireTasks(tasksOf));
    const mapped = this.map.methods.get(method);
    if (!mapped) {
      this.report(`${quote(method)} is refused, since the map's methods do not have it`);
      return { answer: errorFor(id, CODES.methodNotFound, `${quote(method)} is not available to this task`) };
    }
    const args = only(params, (name) => !PROTOCOL_PARAMS.includes(name));
    return this.#planCall(request, requireTasks(tasksOf), mapped, args, cancelled, (judged) => judged);
  }

  async #planToolCall(request: Request, tasks: GuardedTask[], cancelled: AbortController): Promise<Plan> {
    const { name, arguments: given } = request.params ?? {};
    const tool = typeof name === "string" ? this.map.tools.get(name) : undefined;
    if (!tool) throw refusedCall("tool_not_mapped", "There is no such tool for this task; use one that tools/list has");
    const args = given ?? {};
    if (!isRecord(args)) throw refusedCall("unresolvable", "Its arguments must be an object");
    if (tool.digest !== undefined) {
      const definitions = await this.definitions.of(tool.name, request);
      if (definitions.length === 0 || !definitions.every((definition) => this.#isAsPinned(tool, definition)))
        throw refusedCall("tool_changed", "The tool is no longer the one that was approved; use another");
    }
    return this.#planCall(request, tasks, tool, args, cancelled, (judged) => ({ name, arguments: judged }));
  }

  /** The server gets the arguments that were judged, the protocol's own parameters, and nothing else. */
  async #planCall(
    request: Request,
    tasks: GuardedTask[],
    tool: Tool,
    args: Members,
    cancelled: AbortController,
    toParams: (judged: Members) => Members,
  ): Promise<Plan> {
    const own = only(request.params ?? {}, (name) => PROTOCOL_PARAMS.includes(name));
    const round = { tasks, tool, args };
    const isRetry = "requestState" in own || "inputResponses" in own;
    const call = await this.#calls.judge(round, isRetry ? { state: own.requestState } : undefined, cancelled);
    if ("denied" in call) return refusalFor(request, call);
    return {
      send: { ...request, params: { ...toParams(call.args), ...own } },
      revise: (result) => {
        if (result.resultType === "input_required") this.#calls.expectRetry(round, call, result.requestState);
        this.#handles.remember(tasks, tool, result);
        return uncached(result);
      },
    };
  }

  async #planToolList(request: Request, tasksOf: TaskSource): Promise<Plan> {
    const usable = await this.#usableScopes(tasksOf);
    const isShown = (definition: Definition): boolean => {
      const tool = this.map.tools.get(definition.name);
      return tool !== undefined && this.#isAsPinned(tool, definition) && scopesOf(tool).every((one) => usable.has(one));
    };
    return {
      send: request,
      revise: (result) => {
        this.definitions.forget();
        const shown = { ...result, tools: definitionsIn(result).filter(isShown) };
        return uncached(statelessVersionOf(request) ? { ...shown, ttlMs: 0 } : shown);
      },
    };
  }

  /** A chain that is refused can use nothing. If there is no decision, nor is there a list. */
  async #usableScopes(tasksOf: TaskSource): Promise<Set<string>> {
    const scopes = [...new Set([...this.map.tools.values()].flatMap(scopesOf))];
    try {
      return new Set(scopes.length > 0 ? await this.#calls.usable(tasksOf(), scopes) : []);
    } catch (error) {
      if (error instanceof DecisionUnavailable) throw error;
      this.tools.deny("tools/list", error);
      return new Set();
    }
  }

  #isAsPinned({ name, digest }: MappedTool, definition: Definition): boolean {
    if (digest === undefined || digest === digestOf(definition)) return true;
    this.report(`the definition of ${quote(name)} has changed; review it with hopgate mcp map, and update its digest`);
    return false;
  }

  async #planAboutTask(request: Request, tasks: GuardedTask[]): Promise<Plan> {
    const tool = this.#handles.toolOf(tasks, request.params?.taskId);
    if (!tool) throw refusedCall("unknown_task", "No call of this task's has that taskId");
    // Stopping work needs no authority. Reading or steering it needs what starting it did.
    const scopes = request.method === "tasks/cancel" ? [] : scopesOf(tool);
    if (scopes.length > 0 && !(await this.#calls.areUsable(tasks, scopes)))
      throw refusedCall("scope_not_granted", `${tool.name} is no longer granted`);
    return { send: request, revise: uncached };
  }

  #planTaskList(request: Request, tasks: GuardedTask[]): Plan {
    const isOwn = (listed: unknown): boolean => isRecord(listed) && !!this.#handles.toolOf(tasks, listed.taskId);
    return {
      send: request,
      revise: (result) => {
        if (!Array.isArray(result.tasks)) throw new Unavailable("The MCP server's answer to tasks/list has no tasks");
        return uncached({ ...result, tasks: result.tasks.filter(isOwn) });
      },
    };
  }

  /** What is not allowed is left out, as the server's acknowledgement then shows. */
  async #planSubscription(request: Request, tasksOf: TaskSource): Promise<Plan> {
    const { notifications: wanted, _meta } = request.params ?? {};
    if (!isRecord(wanted)) throw refusedCall("unresolvable", "Its notifications must be an object");
    const notifications = only(wanted, (name) => LIST_CHANGES.includes(name));
    const subscribe = this.map.methods.get("resources/subscribe");
    if (subscribe && isStringArray(wanted.resourceSubscriptions)) {
      const uris: unknown[] = [];
      for (const uri of wanted.resourceSubscriptions) {
        const call = await this.#calls.judge(
          { tasks: requireTasks(tasksOf), tool: subscribe, args: { uri } },
          undefined,
        );
        if ("args" in call) uris.push(call.args.uri);
      }
      notifications.resourceSubscriptions = uris;
    }
    if (isStringArray(wanted.taskIds))
      notifications.taskIds = wanted.taskIds.filter((id) => this.#handles.toolOf(requireTasks(tasksOf), id));
    return { send: { ...request, params: { notifications, _meta } } };
  }

  #withUsableCapabilities(result: Members): Members {
    if (!isRecord(result.capabilities)) return result;
    const isMapped = (prefix: string): boolean => [...this.map.methods.keys()].some((name) => name.startsWith(prefix));
    const hidden = Object.entries(CAPABILITY_PREFIXES).flatMap(([name, prefix]) => (isMapped(prefix) ? [] : [name]));
    const capabilities = only(result.capabilities, (name) => !hidden.includes(name));
    // The list changes with the chain, whatever the server's does.
    if (isRecord(capabilities.tools)) capabilities.tools = { ...capabilities.tools, listChanged: true };
    return { ...result, capabilities };
  }
}
