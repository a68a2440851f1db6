import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Decision, Phase } from "../../core/api/types.js";
import type { Policy } from "../../core/policy/policy.js";
import type { Service } from "../decide/service.js";

const PHASES: Phase[] = ["send", "receive", "act"];
const BUCKETS = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5];

/** One worker's metrics. No label holds anything that a request supplies. */
export class Metrics {
  readonly registry = new Registry();
  readonly #decisions = this.#counter("hopgate_decisions_total", "Decisions, by phase and outcome", [
    "phase",
    "decision",
  ]);
  readonly #denials = this.#counter(
    "hopgate_denials_total",
    "Denied decisions, once for each gate and code among their reasons",
    ["gate", "code"],
  );
  readonly #observed = this.#counter(
    "hopgate_observed_denials_total",
    "Denials that were not enforced, since their client is on trial",
    [],
  );
  readonly #waivers = this.#counter("hopgate_endpoint_waivers_total", "Endpoint checks that an exception waived", [
    "code",
  ]);
  readonly #warnings = this.#counter(
    "hopgate_warnings_total",
    "Decisions that a site rule warned about, once for each code",
    ["code"],
  );
  readonly #limited = this.#counter(
    "hopgate_limit_debits_total",
    "Allowed acts that drew on a limit, once for each code",
    ["code"],
  );
  readonly #marks = this.#counter("hopgate_marks_total", "Marks that were added to a root", ["mark"]);
  readonly #repeats = this.#counter(
    "hopgate_repeated_decisions_total",
    "Requests that came again under their Idempotency-Key",
    [],
  );
  readonly #approvals = this.#counter("hopgate_approvals_total", "Approvals that were approved, rejected or used", [
    "status",
  ]);
  readonly #logins = this.#counter("hopgate_logins_total", "Token exchanges, as issued or by OAuth error", ["result"]);
  readonly #problems = this.#counter("hopgate_http_errors_total", "Requests that were answered with an error", [
    "status",
  ]);
  readonly #revocations = this.#counter("hopgate_revocations_total", "Revocations that were added or lifted", [
    "change",
  ]);
  readonly #duration = new Histogram({
    name: "hopgate_decision_duration_seconds",
    help: "From a request's headers to its decision being in the log",
    buckets: BUCKETS,
    registers: [this.registry],
  });

  constructor(isReady: () => boolean, { log, shipping }: Pick<Service, "log" | "shipping">) {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    // Gauges with a counter's name, which promtool refuses.
    for (const kind of ["handles", "requests", "resources"])
      this.registry.removeSingleMetric(`nodejs_active_${kind}_total`);
    new Gauge({
      name: "hopgate_workers_ready",
      help: "Workers that can decide",
      registers: [this.registry],
      collect() {
        this.set(isReady() ? 1 : 0);
      },
    });
    new Gauge({
      name: "hopgate_log_unshipped_bytes",
      help: "What the sink or the store has yet to receive of the decision log",
      labelNames: ["destination"],
      registers: [this.registry],
      collect() {
        this.reset();
        for (const { destination, unshippedBytes } of shipping.shippers)
          this.set({ destination: destination.name }, unshippedBytes);
      },
    });
    new Counter({
      name: "hopgate_log_interruptions_total",
      help: "Log files that were given up, since they were moved, changed or could not be written",
      registers: [this.registry],
      collect() {
        this.reset();
        this.inc(log.interruptions);
      },
    });
    // A series that starts at zero lets rate() see its first increase.
    for (const phase of PHASES) for (const decision of ["allow", "deny"]) this.#decisions.inc({ phase, decision }, 0);
    for (const status of [429, 503]) this.#problems.inc({ status }, 0);
  }

  decided(
    phase: Phase,
    { allow, enforced, reasons, waived, warnings, limits, marks, repeated, approval }: Decision,
    policy: Policy,
    seconds: number,
  ): void {
    this.#decisions.inc({ phase, decision: allow ? "allow" : "deny" });
    this.#duration.observe(seconds);
    if (waived) for (const code of new Set(waived.map((waiver) => waiver.code))) this.#waivers.inc({ code });
    const labelsOf = (codes: string[]): Set<string> =>
      new Set(codes.map((code) => policy.metricCode({ gate: "site", code })));
    if (warnings) for (const code of labelsOf(warnings.map((warning) => warning.code))) this.#warnings.inc({ code });
    if (approval && allow && !repeated) this.approvalChanged("used");
    if (repeated) this.#repeats.inc();
    if (limits && allow && phase === "act" && !repeated)
      for (const code of labelsOf(limits.map((limit) => limit.code))) this.#limited.inc({ code });
    if (marks) for (const mark of labelsOf(marks)) this.#marks.inc({ mark });
    if (allow) return;
    if (enforced === false) this.#observed.inc();
    const labels = reasons.map((reason) => ({ gate: reason.gate, code: policy.metricCode(reason) }));
    for (const label of new Map(labels.map((each) => [`${each.gate} ${each.code}`, each])).values())
      this.#denials.inc(label);
  }

  approvalChanged(status: string): void {
    this.#approvals.inc({ status });
  }

  loggedIn(result: string): void {
    this.#logins.inc({ result });
  }

  failed(status: number): void {
    this.#problems.inc({ status });
  }

  revocationsChanged(change: "added" | "lifted"): void {
    this.#revocations.inc({ change });
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }
}
