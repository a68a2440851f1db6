rule_files: [../../docs/deploy/alerts.yaml]
tests:
  - name: a healthy service raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="hopgate",instance="a"}', values: 1x30 }
      - { series: 'hopgate_workers_ready{instance="a"}', values: 2x30 }
      - { series: 'hopgate_policy_rejected{instance="a"}', values: 0x30 }
      - { series: 'hopgate_config_rejected{instance="a"}', values: 0x30 }
      - { series: 'hopgate_log_unshipped_bytes{instance="a",destination="sink"}', values: 9000-100x30 }
      - { series: 'hopgate_log_unshipped_bytes{instance="a",destination="store"}', values: 0x30 }
      - { series: 'hopgate_log_interruptions_total{instance="a"}', values: 1x30 }
      - { series: 'hopgate_workers_replaced_total{instance="a"}', values: 1x30 }
      - { series: 'hopgate_policy_info{instance="a",revision="1"}', values: 1x30 }
      - { series: 'hopgate_policy_info{instance="b",revision="1"}', values: 1x30 }
      - { series: 'hopgate_decisions_total{decision="allow"}', values: 0+100x30 }
      - { series: 'hopgate_decisions_total{decision="deny"}', values: 0+1x30 }
      - { series: 'hopgate_denials_total{gate="site",code="policy_error"}', values: 1x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 25m, exp_samples: [] }
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - { series: 'hopgate_workers_ready{instance="a"}', values: 0x30 }
      - { series: 'hopgate_http_errors_total{instance="a",status="503"}', values: 0+60x30 }
      - { series: 'hopgate_policy_rejected{instance="a"}', values: 1x30 }
      - { series: 'hopgate_config_rejected{instance="a"}', values: 1x30 }
      - { series: 'hopgate_log_unshipped_bytes{instance="a",destination="sink"}', values: 100+100x30 }
      - { series: 'hopgate_log_interruptions_total{instance="a"}', values: 0x20 1x10 }
      - { series: 'hopgate_workers_replaced_total{instance="a"}', values: 0x20 1x10 }
      - { series: 'hopgate_http_errors_total{instance="a",status="429"}', values: 0+60x30 }
      - { series: 'hopgate_policy_info{instance="a",revision="1"}', values: 1x30 }
      - { series: 'hopgate_policy_info{instance="b",revision="2"}', values: 1x30 }
      - { series: 'hopgate_decisions_total{decision="allow"}', values: 0+10x30 }
      - { series: 'hopgate_decisions_total{decision="deny"}', values: 0+10x30 }
      - { series: 'hopgate_denials_total{gate="site",code="policy_error"}', values: _x23 1x7 }
      - { series: 'hopgate_decision_duration_seconds_bucket{instance="a",le="0.25"}', values: 0+1x30 }
      - { series: 'hopgate_decision_duration_seconds_bucket{instance="a",le="1"}', values: 0+10x30 }
      - { series: 'hopgate_decision_duration_seconds_bucket{instance="a",le="+Inf"}', values: 0+10x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="HopgateCannotDecide"}', value: 1 }
          - { labels: '{alertname="HopgateFailingRequests"}', value: 1 }
          - { labels: '{alertname="HopgatePolicyRejected"}', value: 1 }
          - { labels: '{alertname="HopgateConfigurationRejected"}', value: 1 }
          - { labels: '{alertname="HopgateLogNotShipped"}', value: 1 }
          - { labels: '{alertname="HopgateLogInterrupted"}', value: 1 }
          - { labels: '{alertname="HopgateWorkerReplaced"}', value: 1 }
          - { labels: '{alertname="HopgateClientOverItsRate"}', value: 1 }
          - { labels: '{alertname="HopgatePoliciesDiffer"}', value: 1 }
          - { labels: '{alertname="HopgatePolicyErrors"}', value: 1 }
          - { labels: '{alertname="HopgateManyDenials"}', value: 1 }
          - { labels: '{alertname="HopgateSlow"}', value: 1 }
