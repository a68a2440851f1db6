import { createRequire } from "node:module";
import type * as Opa from "@open-policy-agent/opa-wasm";
import { messageOf } from "../base/errors.js";
import type { Host } from "../builtins/host.js";
import type { Settings } from "./settings.js";

// Its ES module leaves out loadPolicySync.
const opa = createRequire(import.meta.url)("@open-policy-agent/opa-wasm") as typeof Opa;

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
  walkable: "hopgate/entry/walkable",
  freshness: "hopgate/entry/still_fresh",
  audience: "hopgate/entry/audience",
  listed_agents: "hopgate/entry/listed_agents",
  acts_for: "hopgate/entry/acts_for",
  pins: "hopgate/entry/pins",
  excess: "hopgate/entry/excess",
  denials: "hopgate/site_entry/denials",
  warnings: "hopgate/site_entry/warnings",
  test: "hopgate/site_entry/test",
};

export type EntryPoint = keyof typeof ENTRYPOINTS;

function heapSize({ wasmInstance }: Opa.LoadedPolicy): number {
  const { opa_heap_ptr_get: heapPointer } = (wasmInstance as WebAssembly.Instance).exports;
  return (heapPointer as () => number)();
}

/** One buffer for each 64 bytes of length, up to 8 KiB. */
const buffers: (Buffer<ArrayBuffer> | undefined)[] = Array.from({ length: 128 }, () => undefined);

/** opa-wasm would allocate a buffer for each input, which costs a tenth of a small evaluation. Spaces fill the one that is reused. */
function encode(json: string): ArrayBuffer {
  const size = Math.ceil(Buffer.byteLength(json) / 64);
  const buffer = buffers[size] ?? Buffer.from(new ArrayBuffer(64 * size));
  if (size < buffers.length) buffers[size] = buffer;
  return buffer.fill(" ".charCodeAt(0), buffer.write(json)).buffer;
}

/** The policy threw, trapped or gave no result. */
export class EvaluationError extends Error {
  override name = "EvaluationError";

  constructor(cause: string) {
    super(cause.slice(0, 300).toWellFormed());
  }
}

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
  #words = new Int32Array();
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
    const bytes = encode(typeof input === "string" ? input : JSON.stringify(input));
    if (bytes.byteLength > LARGE_INPUT_BYTES && this.#instance.mem.buffer.byteLength < KEPT_BYTES)
      this.#instance = this.#instantiate(MAX_PAGES);
    if (this.#words.length === 0) this.#words = new Int32Array(this.#instance.mem.buffer);
    this.#words[STEPS_ADDRESS / 4] = MAX_STEPS;
    const { host } = this.extensions;
    host?.beginEvaluation();
    let results: { result: unknown }[];
    try {
      results = this.#instance.evaluate(bytes, ENTRYPOINTS[entry]) as typeof results;
    } catch (error) {
      const ranTooLong = new Int32Array(this.#instance.mem.buffer)[STEPS_ADDRESS / 4] === 0;
      // A trap can leave the heap and the stack in any state.
      this.#instance = this.#instantiate();
      throw new EvaluationError(ranTooLong ? `it took more than ${MAX_STEPS} steps` : messageOf(error));
    }
    if (heapSize(this.#instance) > this.#dataBytes + KEPT_BYTES) this.#instance = this.#instantiate();
    if (host?.failure !== undefined) throw new EvaluationError(host.failure);
    if (results.length !== 1) throw new EvaluationError("its result is undefined");
    return results[0]?.result;
  }

  #instantiate(pages = INITIAL_PAGES): Opa.LoadedPolicy {
    // Growing a page at a time would be most of the time that large data takes to load.
    const initial = this.#data.byteLength > LARGE_INPUT_BYTES ? MAX_PAGES : pages;
    const instance = opa.loadPolicySync(this.module, { initial, maximum: MAX_PAGES }, this.extensions.host?.functions);
    instance.setData(this.#data);
    this.#words = new Int32Array();
    this.#dataBytes = heapSize(instance);
    return instance;
  }
}
