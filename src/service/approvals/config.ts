import type { Static } from "@sinclair/typebox";
import { closed, object, whole } from "../../core/base/schema.js";
import { requireHttp, type Checks } from "../../core/runtime/config-checks.js";
import { optionalName } from "../../core/runtime/config-types.js";

export const ApprovalsSection = object({
  approvals: object(
    { ttl_s: whole({ minimum: 1, maximum: 7 * 86_400, default: 900 }), notify_url: optionalName() },
    { ...closed, default: {} },
  ),
});

export function checkApprovals({ approvals }: Partial<Static<typeof ApprovalsSection>>, checks: Checks): void {
  const url = approvals?.notify_url;
  if (url !== undefined) checks.attempt(["approvals", "notify_url"], () => requireHttp(url));
}
