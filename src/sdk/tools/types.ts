import type { Denial } from "../guard/denial.js";
import type { ToolSpec } from "../guard/tool-spec.js";

/** What a guarded tool gives, where its body gives `Result`. */
export type Guarded<Result> = [Result] extends [AsyncGenerator<infer Value, infer Last, infer Sent>]
  ? [Result] extends [Promise<unknown>]
    ? Promise<Awaited<Result> | Denial>
    : AsyncGenerator<Value | Denial, Last | undefined, Sent>
  : Promise<Awaited<Result> | Denial>;

/** A first parameter that is not an object goes by the name `input`. */
type NamesOf<First> = unknown extends First ? string : First extends object ? keyof First & string : "input";

/** The arguments that can take the list of a pattern's matches. */
type ListsOf<Args> = { [Name in keyof Args]-?: string[] extends Args[Name] ? Name : never }[keyof Args] & string;

export interface WrapsTools {
  /**
   * Wraps a function so that `act` is asked before each call. It keeps its signature, and gets a copy of the arguments
   * that were judged, with each of `resources` as it must be opened. A denial is returned, for the model to read, and
   * the body does not run.
   */
  <Params extends unknown[], Result>(
    spec: Omit<ToolSpec<never, NamesOf<NoInfer<Params>[0]>>, "as">,
    body: (...params: Params) => Result,
  ): (...params: Params) => Guarded<Result>;

  /** With `resource`, the caller gives one pattern, and the body gets the list of what to open. */
  <Args extends object, Result, Resource extends ListsOf<Args> = never, Rest extends unknown[] = []>(
    spec: Omit<ToolSpec<Resource, keyof Args & string>, "resources">,
    body: (args: Args, ...rest: Rest) => Result | Promise<Result>,
  ): (args: Omit<Args, Resource> & Record<Resource, string>, ...rest: Rest) => Guarded<Result>;
}
