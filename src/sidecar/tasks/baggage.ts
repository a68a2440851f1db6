// W3C Baggage, in which a task's handle goes to the agent and comes back.

const KEY = "hopgate-task";

const membersOf = (baggage: unknown): string[] =>
  [baggage].flat().flatMap((list) => (typeof list === "string" ? list.split(",") : []));

const keyOf = (member: string): string | undefined => member.split("=", 1)[0]?.trim().toLowerCase();

export function handlesIn(...baggage: unknown[]): string[] {
  const own = baggage.flatMap(membersOf).filter((member) => keyOf(member) === KEY);
  return [...new Set(own.map((member) => /=([^;]*)/.exec(member)?.[1]?.trim() ?? ""))];
}

/** With `handle` in place of any that it has. Undefined if nothing is left. */
export function withHandle(baggage: unknown, handle?: string): string | undefined {
  const others = membersOf(baggage).filter((member) => keyOf(member) !== KEY && member.trim() !== "");
  // OpenTelemetry drops the last members of a long list.
  return [...(handle === undefined ? [] : [`${KEY}=${handle}`]), ...others].join(",") || undefined;
}
