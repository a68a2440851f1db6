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
