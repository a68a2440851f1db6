import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { quote } from "../base/errors.js";
import { asString, BuiltinFailure, type Value } from "./values.js";

/** A run of addresses. IPv4 is kept where IPv6 maps it, so that `::ffff:10.0.0.1` is `10.0.0.1`. */
interface Block {
  first: bigint;
  last: bigint;
}

const MAPPED = 0xffffn;
const isV4 = (address: bigint): boolean => address >> 32n === MAPPED;

function parseAddress(text: string): bigint | undefined {
  if (isIP(text) === 0 || text.includes("%")) return undefined;
  // The URL parser writes a dotted tail in hex. ipaddr.js would take ::1.2.3.4 for a mapped address.
  const { hostname } = new URL(`http://[${isIP(text) === 4 ? `::ffff:${text}` : text}]`);
  return BigInt(`0x${Buffer.from(ipaddr.parse(hostname.slice(1, -1)).toByteArray()).toString("hex")}`);
}

function parseBlock(text: string): Block | undefined {
  const [, host = "", length] = /^(.*)\/(\d+)$/s.exec(text) ?? [];
  const address = parseAddress(host);
  const freeBits = (isIP(host) === 4 ? 32 : 128) - Number(length);
  if (address === undefined || freeBits < 0) return undefined;
  const first = (address >> BigInt(freeBits)) << BigInt(freeBits);
  return { first, last: first + (1n << BigInt(freeBits)) - 1n };
}

export function requireBlock(value: Value): Block {
  const block = parseBlock(asString(value));
  if (!block) throw new BuiltinFailure(`${quote(value)} is not a CIDR block`);
  return block;
}

/** An IPv6 block holds no IPv4 address, even if it spans them. */
const holds = ({ first, last }: Block, address: bigint): boolean =>
  isV4(first) === isV4(address) && first <= address && address <= last;

export function cidrContains(outer: Value, inner: Value): boolean {
  const block = requireBlock(outer);
  const address = parseAddress(asString(inner));
  const wanted = address === undefined ? parseBlock(asString(inner)) : { first: address, last: address };
  if (!wanted) throw new BuiltinFailure(`${quote(inner)} is not an address or a CIDR block`);
  return holds(block, wanted.first) && holds(block, wanted.last);
}

export function cidrIntersects(a: Value, b: Value): boolean {
  const one = requireBlock(a);
  const other = requireBlock(b);
  return holds(one, other.first) || holds(other, one.first);
}

export const cidrIsValid = (value: Value): boolean => typeof value === "string" && parseBlock(value) !== undefined;
