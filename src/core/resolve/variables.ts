import type { Context } from "../api/types.js";
import { InputError, quote } from "../base/errors.js";

export const MAX_RESOURCE_BYTES = 4096;

/** Replaces each `${name}` once. A value is one literal segment, so it can neither climb nor match. */
export function substitute(resource: string, context: Context = {}): string {
  if (!resource.includes("${")) return resource;
  const tooLong = (): InputError =>
    new InputError(`it is longer than ${MAX_RESOURCE_BYTES} bytes with its variables filled in`);
  let added = 0;
  const filled = resource.replace(/\$\{([^{}]*)\}/g, (_, name: string) => {
    const value = Object.hasOwn(context, name) ? context[name] : undefined;
    if (value === undefined) throw new InputError(`task.context has no ${quote(name)}`);
    if ((added += value.length) > MAX_RESOURCE_BYTES) throw tooLong();
    if (/^\.{0,2}$|[/*?[{]/.test(value))
      throw new InputError(`${quote(name)} in task.context must be one literal segment, with no / * ? [ or {`);
    return value;
  });
  if (Buffer.byteLength(filled) > MAX_RESOURCE_BYTES) throw tooLong();
  return filled;
}
