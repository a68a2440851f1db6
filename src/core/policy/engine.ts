import { createRequire } from "node:module";
import type * as Opa from "@open-policy-agent/opa-wasm";
import { messageOf } from "../base/errors.js";
import type { Settings } from "./settings.js";

// Its ES module leaves out loadPolicySync.
const opa = createRequire(import.meta.url)("@open-policy-agent/opa-wasm") as typeof Opa;

const PAGES_PER_MIB = 16;
const INITIAL_PAGES = 2 * PAGES_PER_MIB;
/** OPA frees nothing during an evaluation, so this also ends a rule that loops for too long. */
const MAX_PAGES = 256 * PAGES_PER_MIB;
/** OPA grows its memory a page at a time, which is most of the cost of a large input. Such an input gets all of it at once. */
const LARGE_INPUT_BYTES = 64 << 10;
/** WASM memory never shrinks, so an instance that has used more than this is replaced. */
const KEPT_BYTES = 32 << 20;

/** The built-ins that opa-wasm supplies. Any other that a module asks its host for would fail only when reached. */
const HOST_BUILTINS = new Set([
  "sprintf",
  "regex.split",
  "json.is_valid",
  "yaml.is_valid",
  "yaml.marshal",
  "yaml.unmarshal",
]);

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
  site: "hopgate/site_entry/denials",
};

export type EntryPoint = keyof typeof ENTRYPOINTS;

/** From OPA's WASM ABI. */
interface Exports {
  builtins: () => number;
  opa_json_dump: (value: number) => number;
  opa_heap_ptr_get: () => number;
}

/** One buffer for each 64 bytes of length, up to 8 KiB. */
const buffers: (Buffer<ArrayBuffer> | undefined)[] = Array.from({ length: 128 }, () => undefined);

/** opa-wasm would allocate a buffer for each input, which costs a tenth of a small evaluation. Spaces fill the one that is reused. */
function encode(input: object): ArrayBuffer {
  const json = JSON.stringify(input);
  const size = Math.ceil(Buffer.byteLength(json) / 64);
  const buffer = buffers[size] ?? Buffer.from(new ArrayBuffer(64 * size));
  if (size < buffers.length) buffers[size] = buffer;
  return buffer.fill(" ".charCodeAt(0), buffer.write(json)).buffer;
}

/** The policy threw, trapped or gave no result. */
export class EvaluationError extends Error {
  override name = "EvaluationError";
}

/** Runs a compiled policy. */
export class Engine {
  #instance: Opa.LoadedPolicy;

  constructor(
    private readonly module: WebAssembly.Module,
    private readonly settings: Settings,
  ) {
    this.#instance = this.#instantiate();
  }

  evaluate(entry: EntryPoint, input: object): unknown {
    const bytes = encode(input);
    if (bytes.byteLength > LARGE_INPUT_BYTES && this.#instance.mem.buffer.byteLength < KEPT_BYTES)
      this.#instance = this.#instantiate(MAX_PAGES);
    let results: { result: unknown }[];
    try {
      results = this.#instance.evaluate(bytes, ENTRYPOINTS[entry]) as typeof results;
    } catch (error) {
      // A trap can leave the heap in any state.
      this.#instance = this.#instantiate();
      throw new EvaluationError(messageOf(error).slice(0, 300));
    }
    if (this.#exports.opa_heap_ptr_get() > KEPT_BYTES) this.#instance = this.#instantiate();
    if (results.length !== 1) throw new EvaluationError("its result is undefined");
    return results[0]?.result;
  }

  /** The built-ins that the policy calls and this evaluator does not have. */
  missingBuiltins(): string[] {
    const { builtins, opa_json_dump: dump } = this.#exports;
    const start = dump(builtins());
    const memory = Buffer.from(this.#instance.mem.buffer);
    const needed = JSON.parse(memory.toString("utf8", start, memory.indexOf(0, start))) as object;
    return Object.keys(needed).filter((name) => !HOST_BUILTINS.has(name));
  }

  get #exports(): Exports {
    return (this.#instance.wasmInstance as WebAssembly.Instance).exports as unknown as Exports;
  }

  #instantiate(pages = INITIAL_PAGES): Opa.LoadedPolicy {
    const instance = opa.loadPolicySync(this.module, { initial: pages, maximum: MAX_PAGES });
    instance.setData({ settings: this.settings });
    return instance;
  }
}
