import { styleText } from "node:util";
import type { Decision, Effective, GateStatus, Limit, Reason, Warning } from "../core/api/types.js";
import { isoTime } from "../core/base/time.js";

/** What a command found, for a program and for a person. `yes` decides the exit status. */
export interface Outcome {
  yes: boolean;
  /** Undefined if the command has written its own. */
  json: unknown;
  lines: string[];
}

export type Tone = "green" | "red" | "yellow" | "dim" | "bold";

/** Agents' text must not move the cursor, reorder the line or fake another. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function paint(tone: Tone, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(tone, text) : text;
}

export function print({ yes, json, lines }: Outcome, asJson: boolean): void {
  process.exitCode = yes ? 0 : 1;
  if (asJson && json === undefined) return;
  const text = asJson ? JSON.stringify(json, null, 2) : lines.join("\n");
  if (text !== "") process.stdout.write(`${text}\n`);
}

export function printError(message: string, asJson: boolean): void {
  process.stderr.write(`hopgate: ${message.replaceAll("\t", "  ").split("\n").map(printable).join("\n")}\n`);
  if (asJson) process.stdout.write(`${JSON.stringify({ error: message })}\n`);
}

export const count = (number: number, noun: string): string =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const MARKS: Record<GateStatus, [Tone, string]> = {
  pass: ["green", "pass"],
  fail: ["red", "FAIL"],
  waived: ["yellow", "waived"],
  not_checked: ["dim", "not checked"],
};

export function statusLine(status: GateStatus, text: string): string {
  const [tone, word] = MARKS[status];
  return `  ${paint(tone, word.padEnd(11))}  ${printable(text)}`;
}

export function reasonLines(reasons: readonly Reason[]): string[] {
  return reasons.map(({ gate, code, hop, action, message }) => {
    const atHop = hop === undefined ? "" : ` (hop ${hop})`;
    const where = action === undefined ? atHop : ` (action ${action})`;
    return `  ${paint("red", printable(`${gate}/${code}`))}${where}: ${printable(message)}`;
  });
}

export function describeGrant({ scopes, constraints }: Pick<Effective, "scopes" | "constraints">): string {
  const bounds = constraints.map(
    ({ key, ...bound }) =>
      `${key} ${Object.entries(bound)
        .map(([type, value]) => `${type} ${JSON.stringify(value)}`)
        .join(" ")}`,
  );
  return printable([scopes.join(" ") || "nothing", ...bounds].join("; "));
}

export function verdictLines({
  reasons,
  gates,
  effective,
  warnings = [],
  limits = [],
  marks = [],
  repeated,
  approval,
}: {
  approval?: { id: string };
  repeated?: boolean;
  limits?: Limit[];
  marks?: string[];
  warnings?: Warning[];
  reasons: Reason[];
  gates: Record<string, GateStatus>;
  effective?: Effective;
}): string[] {
  const byStatus = (status: GateStatus): string[] => {
    const names = Object.keys(gates).filter((gate) => gates[gate] === status);
    return names.length > 0 ? [statusLine(status, names.join(", "))] : [];
  };
  return [
    ...reasonLines(reasons),
    ...warnings.map(({ code, message }) => `  ${paint("yellow", printable(`warning ${code}`))}: ${printable(message)}`),
    ...(["fail", "waived", "pass", "not_checked"] as const).flatMap(byStatus),
    ...(effective
      ? [`  ${"effective".padEnd(11)}  ${describeGrant(effective)}; until ${isoTime(effective.expires_at)}`]
      : []),
    ...limits.map(
      ({ code, per, remaining }) => `  ${"limit".padEnd(11)}  ${printable(code)} has ${remaining} left this ${per}`,
    ),
    ...marks.map((mark) => `  ${"new mark".padEnd(11)}  ${printable(mark)}`),
    ...(approval ? [`  ${"approval".padEnd(11)}  ${printable(approval.id)}`] : []),
    ...(repeated ? [`  ${"repeated".padEnd(11)}  judged as if its first attempt had spent nothing`] : []),
  ];
}

export function decisionWord({ allow, enforced }: Pick<Decision, "allow" | "enforced">): string {
  if (enforced === false) return paint("yellow", "DENY, not enforced");
  return allow ? paint("green", "ALLOW") : paint("red", "DENY ");
}

/** For a command that is not the service, and so has no log of its own. */
export const warnings = {
  warn(details: unknown, message?: string): void {
    process.stderr.write(`hopgate: warning: ${printable(`${message ?? ""} ${JSON.stringify(details)}`)}\n`);
  },
};
