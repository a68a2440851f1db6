/** The trace id of a W3C `traceparent`. Undefined unless that is valid: a later version may have more fields, and no id is all zeros. */
export function traceIdOf(traceparent: unknown): string | undefined {
  if (typeof traceparent !== "string") return undefined;
  const [, version, traceId, more] =
    /^(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{0,200})?$/.exec(
      traceparent,
    ) ?? [];
  return version === "00" && more !== undefined ? undefined : traceId;
}

export const validTraceparent = (value: unknown): string | undefined =>
  traceIdOf(value) ? (value as string) : undefined;
