/** The caller's input is at fault, and the message says how. */
export class InputError extends Error {
  override name = "InputError";

  constructor(
    message: string,
    readonly status: number = 400,
  ) {
    super(message);
  }
}

/** Something that a decision needs is out of service, or the service is overloaded. The message is safe to show. */
export class Unavailable extends Error {
  override name = "Unavailable";
}

export const badCursor = (): InputError => new InputError("cursor is not the next of an earlier page");

/** opa-wasm throws strings and plain objects, and fetch hides the useful part in `cause`. */
export function messageOf(error: unknown): string {
  if (typeof error !== "object" || error === null) return String(error);
  const { message, code, cause } = error as { message?: string; code?: string; cause?: unknown };
  const text = message || code || "unknown error";
  const because = cause === undefined ? "" : messageOf(cause);
  return text.endsWith(because) ? text : `${text}: ${because}`;
}

export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}

/** Runs `read`, and puts `subject` before the message of whatever it throws. */
export function withSubject<T>(subject: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new InputError(`${subject}: ${messageOf(error)}`);
  }
}

/** Quotes a caller's value for a message, briefly and on one line. */
export function quote(value: unknown, maxLength = 200): string {
  const text = value === undefined ? "nothing" : JSON.stringify(value);
  return text.length > maxLength ? `${text.slice(0, maxLength).toWellFormed()}…` : text;
}

/** One a line, and then how many of `total` are left out. */
export function listFaults(listed: string[], total: number): string {
  const rest = total > listed.length ? [`and ${total - listed.length} more`] : [];
  return [...listed, ...rest].join("\n");
}
