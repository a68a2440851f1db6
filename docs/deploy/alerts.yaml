# Prometheus alert rules. They expect the scrape job to be named hopgate.
groups:
  - name: hopgate
    rules:
      - alert: HopgateCannotDecide
        expr: up{job="hopgate"} == 0 or hopgate_workers_ready == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is down, or cannot use its store or log, so it allows nothing"

      - alert: HopgateFailingRequests
        expr: rate(hopgate_http_errors_total{status="503"}[5m]) > 0.1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} answers 503; its own log has the cause"

      - alert: HopgatePolicyRejected
        expr: hopgate_policy_rejected == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} rejected or cannot fetch its policy, and runs an older one; see /console"

      - alert: HopgateConfigurationRejected
        expr: hopgate_config_rejected == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} rejected its configuration, so a removed client or token still works; see /console"

      # The backlog has not once shrunk.
      - alert: HopgateLogNotShipped
        expr: hopgate_log_unshipped_bytes > 0 and resets(hopgate_log_unshipped_bytes[10m]) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is falling behind with its log to the {{ $labels.destination }}, and keeps it on disk"

      - alert: HopgateLogInterrupted
        expr: increase(hopgate_log_interruptions_total[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "A log file of {{ $labels.instance }} was moved, changed or could not be written; run hopgate audit verify"

      - alert: HopgateWorkerReplaced
        expr: increase(hopgate_workers_replaced_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A worker of {{ $labels.instance }} died or was stuck; its own log has the cause"

      - alert: HopgateClientOverItsRate
        expr: rate(hopgate_http_errors_total{status="429"}[5m]) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps turning a client away for its rate or a quota"

      - alert: HopgatePoliciesDiffer
        expr: count(count by (revision) (hopgate_policy_info)) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The replicas run different policies

      # A series appears with its first denial, which increase() alone would miss.
      - alert: HopgatePolicyErrors
        expr: >-
          increase(hopgate_denials_total{code="policy_error"}[5m]) > 0
          or (hopgate_denials_total{code="policy_error"} unless hopgate_denials_total{code="policy_error"} offset 5m)
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.gate }} gate fails to run and denies; see hopgate audit search --code policy_error"

      - alert: HopgateManyDenials
        expr: sum(rate(hopgate_decisions_total{decision="deny"}[10m])) / sum(rate(hopgate_decisions_total[10m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than a fifth of decisions are denials

      - alert: HopgateSlow
        expr: histogram_quantile(0.99, sum by (le, instance) (rate(hopgate_decision_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} takes over 250 ms for one decision in a hundred"
