import { isRecord } from "../../core/base/json.js";
import type { GuardedTask } from "../client/task.js";
import type { Tool } from "../guard/tool-spec.js";
import type { Judgement, ToolGuard } from "../guard/tool.js";

export type AnyFunction = (this: unknown, ...params: unknown[]) => unknown;

/** By its tag, which a bound function keeps. */
const isGeneratorFunction = (body: AnyFunction): boolean =>
  Object.prototype.toString.call(body) === "[object AsyncGeneratorFunction]";

/** Anything else that a tool takes first, such as one string, is judged as the argument `input`. */
const isNamedArguments = (value: unknown): value is object =>
  isRecord(value) && Object.prototype.toString.call(value) === "[object Object]";

/** By itself, or where the `ai` package and LangChain put it. */
function signalAmong(params: unknown[]): AbortSignal | undefined {
  const candidates = params.flatMap((param) => (isRecord(param) ? [param, param.abortSignal, param.signal] : []));
  return candidates.find((candidate) => candidate instanceof AbortSignal);
}

/** A task, and how to run a tool's body in it. */
export interface Caller {
  task: GuardedTask;
  call(body: AnyFunction, self: unknown, params: unknown[]): unknown;
}

interface Invocation {
  judge(): ReturnType<Judgement>;
  run(args: Record<string, unknown>): unknown;
}

/** A function with the signature of `body` that asks `act` first. `callerOf` is asked at each call. */
export function wrapTool(guard: ToolGuard, tool: Tool, body: AnyFunction, callerOf: () => Caller): AnyFunction {
  if (typeof body !== "function") throw new TypeError("a tool's body must be a function");
  const invoke = (self: unknown, params: unknown[]): Invocation => {
    const caller = callerOf();
    const [first] = params;
    const isNamed = isNamedArguments(first);
    const judge = guard.prepare(caller.task, tool, isNamed ? first : { input: first });
    return {
      judge: () => judge({ signal: signalAmong(params.slice(1)) }),
      run: (args) => caller.call(body, self, params.length === 0 ? [] : params.with(0, isNamed ? args : args.input)),
    };
  };
  const wrapper = isGeneratorFunction(body)
    ? function (this: unknown, ...params: unknown[]) {
        return stream(invoke(this, params));
      }
    : async function (this: unknown, ...params: unknown[]) {
        const invocation = invoke(this, params);
        const call = await invocation.judge();
        return "denied" in call ? call : invocation.run(call.args);
      };
  return withSignatureOf(body, wrapper);
}

/** The decision waits for the first value to be asked for, so a stream that nobody reads spends nothing. */
async function* stream(invocation: Invocation): AsyncGenerator<unknown, unknown> {
  const call = await invocation.judge();
  if (!("denied" in call)) return yield* invocation.run(call.args) as AsyncGenerator<unknown, unknown>;
  yield call;
  return undefined;
}

/** Frameworks tell what a function is by its name, its number of parameters and its prototype. */
export function withSignatureOf(original: AnyFunction, wrapper: AnyFunction): AnyFunction {
  if (isGeneratorFunction(original)) Object.setPrototypeOf(wrapper, Object.getPrototypeOf(original) as object);
  return Object.defineProperties(wrapper, { name: { value: original.name }, length: { value: original.length } });
}
