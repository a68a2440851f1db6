export const MAX_NESTING = 64;

export type JsonFault = "too_deep" | "lone_surrogate" | "non_finite" | "unsafe_integer";

export const JSON_FAULTS: Record<JsonFault, string> = {
  too_deep: `is nested more than ${MAX_NESTING} levels deep`,
  lone_surrogate: "has a string with a lone surrogate",
  non_finite: "has a number that is not finite",
  unsafe_integer: "has an integer beyond 2^53-1",
};

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isStringArray(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}

/** Finds what JSON.parse lets through but the policy engine, or another parser, would not read the same way. */
export function findJsonFault(value: unknown, safeIntegers: boolean, depth = 0): JsonFault | undefined {
  if (typeof value === "string") return value.isWellFormed() ? undefined : "lone_surrogate";
  if (typeof value === "number") {
    if (!Number.isFinite(value)) return "non_finite";
    return safeIntegers && Math.abs(value) > Number.MAX_SAFE_INTEGER ? "unsafe_integer" : undefined;
  }
  if (typeof value !== "object" || value === null) return undefined;
  if (depth >= MAX_NESTING) return "too_deep";
  if (Array.isArray(value)) {
    for (const item of value) {
      const fault = findJsonFault(item, safeIntegers, depth + 1);
      if (fault) return fault;
    }
    return undefined;
  }
  for (const name in value) {
    const fault = name.isWellFormed()
      ? findJsonFault((value as Record<string, unknown>)[name], safeIntegers, depth + 1)
      : "lone_surrogate";
    if (fault) return fault;
  }
  return undefined;
}
