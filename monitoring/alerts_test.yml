# promtool test rules alerts_test.yml. Each alert fires for one series, and stays quiet for a healthy one.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'bayesd_estimator_age_seconds{name="dead"}', values: 0+60x20}
      - {series: 'bayesd_estimator_age_seconds{name="live"}', values: 5x20}
      - {series: 'bayesd_estimator_last_tail{name="stuck"}', values: 0.5x9 0.00001x10}
      - {series: 'bayesd_estimator_last_tail{name="blip"}', values: 0.5x19 0.00001}
      - {series: 'bayesd_estimate_lower{name="errors.pay", quantity="probability"}', values: 0.07x20}
      - {series: 'bayesd_estimate_lower{name="errors.new", quantity="probability"}', values: 0.01x20}
      - {series: 'bayesd_estimate_lower{name="signup", quantity="probability"}', values: 0.3x20}
    alert_rule_test:
      - alertname: EstimatorSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {name: dead}
            exp_annotations: {summary: dead has counted no row for 15 minutes}
      - alertname: EstimatorOdd
        eval_time: 20m
        exp_alerts:
          - exp_labels: {name: stuck}
            exp_annotations: {summary: stuck has readings far from its prediction}
      - alertname: RateAboveThreshold
        eval_time: 20m
        exp_alerts:
          - exp_labels: {name: errors.pay, quantity: probability}
            exp_annotations: {summary: errors.pay is above 0.05 with at least 97.5% probability}

  - interval: 1m
    input_series:
      - {series: 'up{job="bayesd", instance="ill"}', values: 1x9 0x10}
      - {series: 'up{job="bayesd", instance="well"}', values: 1x20}
      - {series: 'bayesd_store_errors_total{instance="ill"}', values: 0+10x20}
      - {series: 'bayesd_store_errors_total{instance="well"}', values: 0x18 1 1}
      - {series: 'bayesd_requests_total{instance="ill", status="200"}', values: 0+900x20}
      - {series: 'bayesd_requests_total{instance="ill", status="503"}', values: 0+100x20}
      - {series: 'bayesd_requests_total{instance="well", status="200"}', values: 0+1000x20}
      - {series: 'bayesd_requests_total{instance="well", status="503"}', values: 0+1x20}
      - {series: 'bayesd_rows_total{instance="ill", outcome="accepted"}', values: 0+900x20}
      - {series: 'bayesd_rows_total{instance="ill", outcome="rejected"}', values: 0+100x20}
      - {series: 'bayesd_rows_total{instance="well", outcome="accepted"}', values: 0+1000x20}
      - {series: 'bayesd_rows_total{instance="well", outcome="rejected"}', values: 0+1x20}
      - {series: 'bayesd_commit_seconds_bucket{instance="ill", le="0.5"}', values: 0+50x20}
      - {series: 'bayesd_commit_seconds_bucket{instance="ill", le="1.0"}', values: 0+100x20}
      - {series: 'bayesd_commit_seconds_bucket{instance="ill", le="+Inf"}', values: 0+100x20}
      - {series: 'bayesd_commit_seconds_bucket{instance="well", le="0.5"}', values: 0+100x20}
      - {series: 'bayesd_commit_seconds_bucket{instance="well", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - alertname: BayesdScrapeFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: bayesd, instance: ill}
            exp_annotations: {summary: bayesd cannot be scraped at ill}
      - alertname: BayesdStoreFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: ill}
            exp_annotations: {summary: ill cannot use its store}
      - alertname: BayesdFailingRequests
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: ill}
            exp_annotations: {summary: ill fails over 1% of requests}
      - alertname: BayesdRejectingRows
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: ill}
            exp_annotations: {summary: "ill rejects over 1% of rows; /v1/rejects says why"}
      - alertname: BayesdSlowCommits
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: ill}
            exp_annotations: {summary: ill waits over 0.5 s for 1% of its trips to the store}
