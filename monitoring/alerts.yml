groups:
  # The names and thresholds are examples.
  - name: bayesd-estimators
    rules:
      - alert: EstimatorSilent
        expr: bayesd_estimator_age_seconds > 900
        annotations:
          summary: "{{ $labels.name }} has counted no row for 15 minutes"

      # One healthy reading in 10,000 is this odd, so the alert waits for it to last.
      - alert: EstimatorOdd
        expr: bayesd_estimator_last_tail < 0.0001
        for: 2m
        annotations:
          summary: "{{ $labels.name }} has readings far from its prediction"

      # The lower bound, so that a few unlucky requests alert nobody.
      - alert: RateAboveThreshold
        expr: bayesd_estimate_lower{name=~"errors\\..*", quantity=~"probability|rate"} > 0.05
        annotations:
          summary: "{{ $labels.name }} is above 0.05 with at least 97.5% probability"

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
