# docs/runbook.md says what to do about each. Every process reports the site's figures, so rules take one of them.
groups:
  - name: pagetrail
    rules:
      - alert: PagetrailSilent
        expr: absent(pagetrail_server_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Pagetrail process is being scraped.
      - alert: PagetrailServerAway
        expr: min by (site, server) (pagetrail_server_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A process of {{ $labels.site }} cannot reach {{ $labels.server }}.
      - alert: PagetrailNoWorker
        expr: max by (site) (pagetrail_workers) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No worker reads the hits of {{ $labels.site }}.
      - alert: PagetrailLagging
        expr: max by (site) (pagetrail_lag_messages) > 500000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The workers of {{ $labels.site }} are far behind.
      - alert: PagetrailListsWaiting
        expr: max by (site) (pagetrail_waiting{kind="dirty_users"}) > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Many lists of {{ $labels.site }} lack their user's latest hit.
      - alert: PagetrailModelStale
        expr: >-
          max by (site) (pagetrail_hits_since_model) > 0
          unless min by (site) (pagetrail_model_age_seconds) < 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No batch job of {{ $labels.site }} has finished for an hour, although hits have come.
      - alert: PagetrailRedisFilling
        expr: >-
          max by (site) (pagetrail_redis_free_bytes / (pagetrail_redis_used_bytes + pagetrail_redis_free_bytes)) < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The Redis of {{ $labels.site }} is over 85% full.
      - alert: PagetrailMessagesLost
        expr: max by (site) (increase(pagetrail_events_total{kind=~"lost_messages|topics_made_anew"}[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka no longer had messages that {{ $labels.site }} needed.
      - alert: PagetrailRejecting
        expr: sum by (site) (max by (site, cause) (rate(pagetrail_rejected_messages_total[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over one message a second of {{ $labels.site }} cannot be read.
      - alert: PagetrailApiFailing
        expr: >-
          sum by (job) (rate(pagetrail_http_request_seconds_count{route=~"/v1/.*|/collect", status=~"5.."}[5m]))
          > 0.01 * sum by (job) (rate(pagetrail_http_request_seconds_count{route=~"/v1/.*|/collect"}[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests to the API fail.
      - alert: PagetrailApiSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (job, le) (rate(pagetrail_http_request_seconds_bucket{route="/v1/recommendations"}[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of lists take more than 50 ms.
