import { messageOf } from "../base/errors.js";
import { HOSTED } from "./catalog.js";
import { requireTimeLeft, startDeadline } from "./deadline.js";
import { MAX_RESULT_LENGTH } from "./text.js";
import { BuiltinFailure, JsonText, unpack, type Packed } from "./values.js";

/** The one function that compiled rules ask of the host. It gets a built-in's name and arguments, and gives JSON. */
export const HOST_CALL = "hopgate.call";

export type Printer = (line: string) => void;

/** A guarded built-in calls the host only to fail. */
function answer(name: string, args: Packed[]): string {
  requireTimeLeft();
  const builtin = HOSTED.get(name);
  if (!builtin) throw new BuiltinFailure("it does not take those arguments");
  const result = builtin(...args.map(unpack));
  if (typeof result === "string" && result.length > MAX_RESULT_LENGTH)
    throw new BuiltinFailure("its result is too long");
  return result instanceof JsonText ? result.text : JSON.stringify(result);
}

/** Each operand of `print` comes as the set of its values. */
function lineOf(operands: unknown[][]): string {
  const show = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  return operands.map((values) => (values.length === 0 ? "<undefined>" : values.map(show).join(" "))).join(" ");
}

/**
 * What a team's WASM calls. A failure is kept until the evaluation ends, and the call is undefined meanwhile. Throwing
 * through WASM would leak its stack, and starting it anew would load all its data again.
 */
export class Host {
  /** Of the current evaluation, whose result must then not be used. */
  failure: string | undefined;
  readonly functions: Record<string, (argument: never) => unknown>;

  constructor(print?: Printer) {
    this.functions = {
      [HOST_CALL]: ([name, ...args]: [string, ...Packed[]]) => this.#call(name, args),
      "internal.print": (operands: unknown[][]) => void print?.(lineOf(operands)),
    };
  }

  beginEvaluation(): void {
    this.failure = undefined;
    startDeadline();
  }

  #call(name: string, args: Packed[]): string | undefined {
    try {
      return this.failure === undefined ? answer(name, args) : undefined;
    } catch (error) {
      this.failure = `${name} failed: ${messageOf(error)}`;
      return undefined;
    }
  }
}
