import { InputError } from "../base/errors.js";

/** Rego has no recursion, so policies/lib/pointers.rego follows this many. */
const MAX_STEPS = 16;

/** The steps of an RFC 6901 JSON Pointer. One that could index a list is a number. */
export function parsePointer(pointer: unknown): (string | number)[] {
  if (typeof pointer !== "string" || !pointer.startsWith("/") || /~(?![01])/.test(pointer))
    throw new InputError('it must be a JSON Pointer into args, such as "/items/*/price", with ~0 for ~ and ~1 for /');
  const steps = pointer.split("/").slice(1);
  if (steps.length > MAX_STEPS) throw new InputError(`it has more than ${MAX_STEPS} steps`);
  return steps.map((step) =>
    /^(0|[1-9]\d{0,8})$/.test(step) ? Number(step) : step.replaceAll("~1", "/").replaceAll("~0", "~"),
  );
}
