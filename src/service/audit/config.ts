import type { Static } from "@sinclair/typebox";
import { closed, list, number, object, optional, text } from "../../core/base/schema.js";

export const LogSection = object({
  decision_log: object(
    {
      max_file_mb: number({ exclusiveMinimum: 0, maximum: 1024, default: 64 }),
      retention_days: optional(number({ exclusiveMinimum: 0 })),
      mask: list(text({ pattern: "^[^*]*[\\p{L}\\p{N}][^*]*$", description: "a member's name, with no *" }), {
        default: [],
      }),
    },
    { ...closed, default: {} },
  ),
});

export type LogConfig = Static<typeof LogSection>["decision_log"];
