# What bayesd cannot say of itself. Alerts about estimators are its own rules: see bayesd.toml.
groups:
  - name: bayesd-alerting
    rules:
      - alert: BayesdContactFailing
        expr: max by (contact) (bayesd_contact_failing) > 0
        for: 5m
        annotations:
          summary: "{{ $labels.contact }} takes no messages; /v1/alerts says why"

      - alert: BayesdDroppingMessages
        expr: max by (contact) (increase(bayesd_contact_messages_dropped_total[15m])) > 0
        annotations:
          summary: "Messages to {{ $labels.contact }} were dropped; the log says which"

      - alert: BayesdAlertsLate
        expr: min by (job) (bayesd_alerts_lag_seconds) > 60
        for: 2m
        annotations:
          summary: "{{ $labels.job }} judges its rules over a minute late"

  - name: bayesd-service
    rules:
      - alert: BayesdScrapeFailing
        expr: up{job=~"bayesd.*"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.job }} cannot be scraped at {{ $labels.instance }}"

      - alert: BayesdEstimatorsLeftOut
        expr: bayesd_estimators_left_out > 0
        for: 5m
        annotations:
          summary: "{{ $labels.job }} matches more estimators than fit in a scrape"

      - alert: BayesdStoreFailing
        expr: rate(bayesd_store_errors_total[2m]) > 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} cannot use its store"

      - alert: BayesdFailingRequests
        expr: >-
          sum by (instance) (rate(bayesd_requests_total{status=~"5.."}[5m]))
          / sum by (instance) (rate(bayesd_requests_total[5m])) > 0.01
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} fails over 1% of requests"

      - alert: BayesdRejectingRows
        expr: >-
          sum by (instance) (rate(bayesd_rows_total{outcome="rejected"}[5m]))
          / sum by (instance) (rate(bayesd_rows_total[5m])) > 0.01
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} rejects over 1% of rows; /v1/rejects says why"

      - alert: BayesdSlowCommits
        expr: histogram_quantile(0.99, rate(bayesd_commit_seconds_bucket[5m])) > 0.5
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} waits over 0.5 s for 1% of its trips to the store"
