import type { Static } from "@sinclair/typebox";
import { InputError } from "../../core/base/errors.js";
import { closed, list, number, object, optional, text } from "../../core/base/schema.js";
import { requireHttp, type Checks } from "../../core/runtime/config-checks.js";
import { filePath, name } from "../../core/runtime/config-types.js";

export const LogSection = object({
  decision_log: object(
    {
      max_file_mb: number({ exclusiveMinimum: 0, maximum: 1024, default: 64 }),
      retention_days: optional(number({ exclusiveMinimum: 0 })),
      mask: list(text({ pattern: "^[^*]*[\\p{L}\\p{N}][^*]*$", description: "a member's name, with no *" }), {
        default: [],
      }),
      sink: optional(object({ url: name(), headers_file: optional(filePath()) }, closed)),
    },
    { ...closed, default: {} },
  ),
});

export type LogConfig = Static<typeof LogSection>["decision_log"];

export function checkLog({ decision_log: log }: Partial<Static<typeof LogSection>>, checks: Checks): void {
  const url = log?.sink?.url;
  if (url === undefined) return;
  checks.attempt(["decision_log", "sink", "url"], () => {
    if (/^[^/]*\/\/[^/]*@/.test(url)) throw new InputError("it cannot have a user name or password; use headers_file");
    requireHttp(url);
  });
}
