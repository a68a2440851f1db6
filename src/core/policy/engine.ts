import { createRequire } from "node:module";
import type * as Opa from "@open-policy-agent/opa-wasm";
import { messageOf } from "../base/errors.js";
import type { Host } from "../builtins/host.js";
import type { Settings } from "./settings.js";

// Its ES module leaves out loadPolicySync.
const opa = createRequire(import.meta.url)("@open-policy-agent/opa-wasm") as typeof Opa;

/** Of UTF-8, for a UTF-16 code unit. */
const MAX_BYTES_PER_CHARACTER = 3;
const PAGE_BYTES = 64 << 10;
const PAGES_PER_MIB = 16;
const INITIAL_PAGES = 2 * PAGES_PER_MIB;
const MAX_PAGES = 256 * PAGES_PER_MIB;
/** OPA grows its memory a page at a time, which is most of the cost of a large input. Such an input gets all of it at once. */
const LARGE_INPUT_BYTES = 64 << 10;
/** WASM memory never shrinks, so an instance that has used more than this is replaced. */
const KEPT_BYTES = 32 << 20;

/** Where a team's WASM counts down the calls that it may still make. OPA's runtime keeps nothing this low. */
export const STEPS_ADDRESS = 512;
/** Less than a second's worth. */
const MAX_STEPS = 100_000_000;

const ENTRYPOINTS = {
  hop: "hopgate/entry/hop",
  request: "hopgate/entry/request",
  charges: "hopgate/entry/charges",
  narrowed: "hopgate/entry/narrowed",
  within_limits: "hopgate/entry/within_limits",
  approved: "hopgate/entry/approved",
  matches_any: "hopgate/entry/matches_any",
  walkable: "hopgate/entry/walkable",
  decisive_paths: "hopgate/entry/decisive_paths",
  usable: "hopgate/entry/usable",
  freshness: "hopgate/entry/still_fresh",
  audience: "hopgate/entry/audience",
  listed_agents: "hopgate/entry/listed_agents",
  acts_for: "hopgate/entry/acts_for",
  pins: "hopgate/entry/pins",
  excess: "hopgate/entry/excess",
  denials: "hopgate/site_entry/denials",
  warnings: "hopgate/site_entry/warnings",
  limits: "hopgate/site_entry/limits",
  marks: "hopgate/site_entry/marks",
  approvals: "hopgate/site_entry/approvals",
  test: "hopgate/site_entry/test",
};

export type EntryPoint = keyof typeof ENTRYPOINTS;

/** https://www.openpolicyagent.org/docs/wasm#exports */
interface Exports {
  opa_heap_ptr_get: () => number;
  /** Returns the address of the result set, as JSON that ends in a zero byte. */
  opa_eval: (
    reserved: 0,
    entry: number,
    data: number,
    input: number,
    inputLength: number,
    heap: number,
    format: 0,
  ) => number;
}

const exportsOf = ({ wasmInstance }: Opa.LoadedPolicy): Exports =>
  (wasmInstance as WebAssembly.Instance).exports as unknown as Exports;

/** The policy threw, trapped or gave no result. */
export class EvaluationError extends Error {
  override name = "EvaluationError";

  constructor(cause: string) {
    super(cause.slice(0, 300).toWellFormed());
  }
}

/** Nothing is drawn on where the policy could not say what is. Its error then denies. */
export const listOf = <T>(items: T[] | EvaluationError): T[] => (Array.isArray(items) ? items : []);

/** What a team's rules have besides the settings. */
export interface Extensions {
  data?: object;
  host?: Host;
}

/** Runs a compiled policy. */
export class Engine {
  readonly #data: ArrayBuffer;
  #instance: Opa.LoadedPolicy;
  /** A view of the instance's memory, which is emptied when that grows. */
  #view = Buffer.alloc(0);
  /** What the data takes of the heap. */
  #dataBytes = 0;

  constructor(
    private readonly module: WebAssembly.Module,
    settings: Settings,
    private readonly extensions: Extensions = {},
  ) {
    this.#data = new TextEncoder().encode(JSON.stringify({ ...extensions.data, settings })).buffer;
    this.#instance = this.#instantiate();
  }

  /** `input` may be JSON already. */
  evaluate(entry: EntryPoint, input: object | string): unknown {
    const json = typeof input === "string" ? input : JSON.stringify(input);
    if (json.length > LARGE_INPUT_BYTES && this.#memory().length < KEPT_BYTES)
      this.#instance = this.#instantiate(MAX_PAGES);
    this.#memory().writeInt32LE(MAX_STEPS, STEPS_ADDRESS);
    const { host } = this.extensions;
    host?.beginEvaluation();
    let results: { result: unknown }[];
    try {
      results = JSON.parse(this.#run(entry, json)) as typeof results;
    } catch (error) {
      const ranTooLong = this.#memory().readInt32LE(STEPS_ADDRESS) === 0;
      // A trap can leave the heap and the stack in any state.
      this.#instance = this.#instantiate();
      throw new EvaluationError(ranTooLong ? `it took more than ${MAX_STEPS} steps` : messageOf(error));
    }
    if (exportsOf(this.#instance).opa_heap_ptr_get() > this.#dataBytes + KEPT_BYTES)
      this.#instance = this.#instantiate();
    if (host?.failure !== undefined) throw new EvaluationError(host.failure);
    if (results.length !== 1) throw new EvaluationError("its result is undefined");
    return results[0]?.result;
  }

  /** What opa-wasm's `evaluate` does, without the buffers and the decoder that it makes for each call. */
  #run(entry: EntryPoint, json: string): string {
    const { dataAddr, entrypoints } = this.#instance as { dataAddr: number; entrypoints: Record<string, number> };
    const id = entrypoints[ENTRYPOINTS[entry]];
    if (id === undefined) throw new Error(`it has no entry point ${entry}`);
    const missingBytes = this.#dataBytes + MAX_BYTES_PER_CHARACTER * json.length - this.#memory().length;
    if (missingBytes > 0) this.#instance.mem.grow(Math.ceil(missingBytes / PAGE_BYTES));
    const length = this.#memory().write(json, this.#dataBytes);
    const heap = this.#dataBytes + length;
    const result = exportsOf(this.#instance).opa_eval(0, id, dataAddr, this.#dataBytes, length, heap, 0);
    return this.#memory().toString("utf8", result, this.#memory().indexOf(0, result));
  }

  #memory(): Buffer {
    if (this.#view.length === 0) this.#view = Buffer.from(this.#instance.mem.buffer);
    return this.#view;
  }

  #instantiate(pages = INITIAL_PAGES): Opa.LoadedPolicy {
    // Growing a page at a time would be most of the time that large data takes to load.
    const initial = this.#data.byteLength > LARGE_INPUT_BYTES ? MAX_PAGES : pages;
    const instance = opa.loadPolicySync(this.module, { initial, maximum: MAX_PAGES }, this.extensions.host?.functions);
    instance.setData(this.#data);
    this.#view = Buffer.alloc(0);
    this.#dataBytes = exportsOf(instance).opa_heap_ptr_get();
    return instance;
  }
}
