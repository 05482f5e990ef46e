# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: A healthy site with a short burst raises nothing
    interval: 1m
    input_series:
      - series: pagetrail_server_up{site="a", server="redis"}
        values: 1x90
      - series: pagetrail_workers{site="a"}
        values: 2x90
      - series: pagetrail_lag_messages{site="a"}
        values: 0x20 900000x5 300x60
      - series: pagetrail_waiting{site="a", kind="dirty_users"}
        values: 500x90
      - series: pagetrail_waiting{site="a", kind="stale_users"}
        values: 900000x90
      - series: pagetrail_hits_since_model{site="a"}
        values: 0x90
      - series: pagetrail_model_age_seconds{site="a"}
        values: 0+60x90
      - series: pagetrail_redis_used_bytes{site="a"}
        values: 80x90
      - series: pagetrail_redis_free_bytes{site="a"}
        values: 20x90
      - series: pagetrail_events_total{site="a", kind="lost_messages"}
        values: 7x90
      - series: pagetrail_events_total{site="a", kind="hits_expired"}
        values: 0+100x90
      - series: pagetrail_rejected_messages_total{site="a", cause="page", instance="1"}
        values: 0+40x90
      - series: pagetrail_rejected_messages_total{site="a", cause="page", instance="2"}
        values: 0+40x90
      - series: pagetrail_http_request_seconds_count{job="j", route="/collect", status="202"}
        values: 0+1000x90
      - series: pagetrail_http_request_seconds_count{job="j", route="/collect", status="503"}
        values: 0+5x90
      - series: pagetrail_http_request_seconds_bucket{job="j", route="/v1/recommendations", le="0.01"}
        values: 0+1000x90
      - series: pagetrail_http_request_seconds_bucket{job="j", route="/v1/recommendations", le="+Inf"}
        values: 0+1001x90
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[90m])
        eval_time: 85m
        exp_samples: []

  - interval: 1m
    input_series:
      - series: up
        values: 1x30
    alert_rule_test:
      - alertname: PagetrailSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Pagetrail process is being scraped.

  - interval: 1m
    input_series:
      - series: pagetrail_server_up{site="a", server="kafka", instance="1"}
        values: 1x30
      - series: pagetrail_server_up{site="a", server="kafka", instance="2"}
        values: 1x20 0x10
    alert_rule_test:
      - alertname: PagetrailServerAway
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, site: a, server: kafka}
            exp_annotations:
              summary: A process of a cannot reach kafka.

  - interval: 1m
    input_series:
      - series: pagetrail_workers{site="a"}
        values: 2x20 0x10
    alert_rule_test:
      - alertname: PagetrailNoWorker
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, site: a}
            exp_annotations:
              summary: No worker reads the hits of a.

  - interval: 1m
    input_series:
      - series: pagetrail_lag_messages{site="a"}
        values: 0+50000x30
    alert_rule_test:
      - alertname: PagetrailLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, site: a}
            exp_annotations:
              summary: The workers of a are far behind.

  - interval: 1m
    input_series:
      - series: pagetrail_waiting{site="a", kind="dirty_users"}
        values: 200000x30
    alert_rule_test:
      - alertname: PagetrailListsWaiting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, site: a}
            exp_annotations:
              summary: Many lists of a lack their user's latest hit.

  - interval: 1m
    input_series:
      - series: pagetrail_hits_since_model{site="a"}
        values: 5x30
      - series: pagetrail_model_age_seconds{site="a"}
        values: 3000+60x30
    alert_rule_test:
      - alertname: PagetrailModelStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, site: a}
            exp_annotations:
              summary: No batch job of a has finished for an hour, although hits have come.

  - interval: 1m
    input_series:
      - series: pagetrail_hits_since_model{site="a"}
        values: 5x30
    alert_rule_test:
      - alertname: PagetrailModelStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, site: a}
            exp_annotations:
              summary: No batch job of a has finished for an hour, although hits have come.

  - interval: 1m
    input_series:
      - series: pagetrail_redis_used_bytes{site="a"}
        values: 90x30
      - series: pagetrail_redis_free_bytes{site="a"}
        values: 10x30
    alert_rule_test:
      - alertname: PagetrailRedisFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, site: a}
            exp_annotations:
              summary: The Redis of a is over 85% full.

  - interval: 1m
    input_series:
      - series: pagetrail_events_total{site="a", kind="lost_messages"}
        values: 0x20 4x10
    alert_rule_test:
      - alertname: PagetrailMessagesLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, site: a}
            exp_annotations:
              summary: Kafka no longer had messages that a needed.

  - interval: 1m
    input_series:
      - series: pagetrail_rejected_messages_total{site="a", cause="page"}
        values: 0+40x30
      - series: pagetrail_rejected_messages_total{site="a", cause="time"}
        values: 0+40x30
    alert_rule_test:
      - alertname: PagetrailRejecting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, site: a}
            exp_annotations:
              summary: Over one message a second of a cannot be read.

  - interval: 1m
    input_series:
      - series: pagetrail_http_request_seconds_count{job="j", route="/collect", status="202"}
        values: 0+1000x30
      - series: pagetrail_http_request_seconds_count{job="j", route="/collect", status="503"}
        values: 0+20x30
    alert_rule_test:
      - alertname: PagetrailApiFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: j}
            exp_annotations:
              summary: Over 1% of requests to the API fail.

  - interval: 1m
    input_series:
      - series: pagetrail_http_request_seconds_bucket{job="j", route="/v1/recommendations", le="0.1"}
        values: 0+900x30
      - series: pagetrail_http_request_seconds_bucket{job="j", route="/v1/recommendations", le="+Inf"}
        values: 0+1000x30
    alert_rule_test:
      - alertname: PagetrailApiSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: Over 1% of lists take more than 50 ms.
