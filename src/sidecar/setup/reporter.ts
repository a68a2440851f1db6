import { messageOf } from "../../core/base/errors.js";
import type { Logger } from "../../core/runtime/logger.js";
import type { Refusal } from "../../sdk/client/errors.js";
import type { Route, SidecarMetrics } from "./metrics.js";

const MAX_CAUSE_LENGTH = 2000;

/** Tells the operator what neither the agent nor its callers are told. */
export class Reporter {
  constructor(
    readonly logger: Logger,
    private readonly metrics: SidecarMetrics,
  ) {}

  received(route: Route): void {
    this.metrics.requests.inc({ route });
  }

  refused(route: Route, { codes, decisionId, message }: Refusal): void {
    this.metrics.refusals.inc({ route });
    this.logger.info({ route, codes, decision_id: decisionId, cause: message.slice(0, MAX_CAUSE_LENGTH) }, "refused");
  }

  failed(route: Route, farEnd: string, error: unknown): void {
    this.metrics.failures.inc({ route });
    this.logger.warn({ route, cause: messageOf(error).slice(0, MAX_CAUSE_LENGTH) }, `${farEnd} failed`);
  }
}
