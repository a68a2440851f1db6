import { quote } from "../../core/base/errors.js";
import { suggestion } from "../../core/base/schema-errors.js";

/** JavaScript has no compiler to catch `constraint` or `narow`, and a limit that is ignored widens. */
export function refuseUnknownOptions(subject: string, options: object, known: readonly string[]): void {
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && !known.includes(name))
      throw new TypeError(`${subject} has no option ${quote(name)}${suggestion(name, known)}`);
  }
}
