// WASM cannot be interrupted, and a rule can loop over an input for hours without using any memory. So each function of
// a team's module starts by counting down, and traps at zero. https://webassembly.github.io/spec/core/binary
import { STEPS_ADDRESS } from "../../core/policy/engine.js";

const HEADER_BYTES = 8;
const CODE_SECTION = 10;

/** Unsigned LEB128. */
function encodeSize(value: number): number[] {
  return value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...encodeSize(value >>> 7)];
}

const ZERO = [0x41, 0];
const ONE = [0x41, 1];
const AT_COUNTER = [2, ...encodeSize(STEPS_ADDRESS)];
const LOAD = [...ZERO, 0x28, ...AT_COUNTER];
const SUBTRACT = [0x6b];
const STORE = [0x36, ...AT_COUNTER];
const TRAP_IF_ZERO = [0x45, 0x04, 0x40, 0x00, 0x0b];
const COUNT_DOWN = Buffer.from([ZERO, LOAD, ONE, SUBTRACT, STORE, LOAD, TRAP_IF_ZERO].flat());

class Reader {
  position = 0;

  constructor(readonly bytes: Uint8Array) {}

  size(): number {
    const byte = this.bytes[this.position++] as number;
    return byte < 0x80 ? byte : (byte & 0x7f) + 0x80 * this.size();
  }

  /** The next bytes that have their length before them. */
  sized(): Uint8Array {
    const length = this.size();
    this.position += length;
    return this.bytes.subarray(this.position - length, this.position);
  }
}

const withSize = (bytes: Uint8Array): Buffer => Buffer.concat([Buffer.from(encodeSize(bytes.length)), bytes]);

function meteredFunction(body: Uint8Array): Buffer {
  const reader = new Reader(body);
  // Its local variables come first, as pairs of a count and a type.
  for (let numbers = 2 * reader.size(); numbers > 0; numbers--) reader.size();
  return Buffer.concat([body.subarray(0, reader.position), COUNT_DOWN, body.subarray(reader.position)]);
}

function meteredCode(section: Uint8Array): Buffer {
  const reader = new Reader(section);
  const functions = Array.from({ length: reader.size() }, () => withSize(meteredFunction(reader.sized())));
  return Buffer.concat([Buffer.from(encodeSize(functions.length)), ...functions]);
}

export function metered(wasm: Uint8Array): Uint8Array<ArrayBuffer> {
  const reader = new Reader(wasm.subarray(HEADER_BYTES));
  const parts = [wasm.subarray(0, HEADER_BYTES)];
  while (reader.position < reader.bytes.length) {
    const id = reader.size();
    const section = reader.sized();
    parts.push(Uint8Array.of(id), withSize(id === CODE_SECTION ? meteredCode(section) : section));
  }
  return new Uint8Array(Buffer.concat(parts));
}
