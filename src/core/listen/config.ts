import type { Static } from "@sinclair/typebox";
import { closed, object, optional, text } from "../base/schema.js";
import type { Checks } from "../runtime/config-checks.js";
import { filePath } from "../runtime/config-types.js";
import { DEFAULT_LISTEN, parseListen } from "./address.js";

export const ListenSection = object({
  listen: text({ default: DEFAULT_LISTEN }),
  tls: optional(object({ cert_file: filePath(), key_file: filePath() }, closed)),
});

export type ListenConfig = Static<typeof ListenSection>;

export function checkListen({ listen }: Partial<ListenConfig>, checks: Checks): void {
  if (listen !== undefined) checks.attempt(["listen"], () => parseListen(listen));
}
