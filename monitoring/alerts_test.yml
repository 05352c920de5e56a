# promtool test rules alerts_test.yml. Each alert fires for one series, and stays quiet for a healthy one.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'bayesd_contact_failing{contact="dead", instance="a"}', values: 0x9 1x10}
      - {series: 'bayesd_contact_failing{contact="dead", instance="b"}', values: 0x9 1x10}
      - {series: 'bayesd_contact_failing{contact="blip", instance="a"}', values: 0x19 1}
      - {series: 'bayesd_contact_messages_dropped_total{contact="dead"}', values: 0x17 3 3 3}
      - {series: 'bayesd_contact_messages_dropped_total{contact="blip"}', values: 7x20}
      - {series: 'bayesd_alerts_lag_seconds{job="late"}', values: 0+10x20}
      - {series: 'bayesd_alerts_lag_seconds{job="prompt"}', values: 3x20}
    alert_rule_test:
      - alertname: BayesdContactFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {contact: dead}
            exp_annotations: {summary: dead takes no messages; /v1/alerts says why}
      - alertname: BayesdDroppingMessages
        eval_time: 20m
        exp_alerts:
          - exp_labels: {contact: dead}
            exp_annotations: {summary: Messages to dead were dropped; the log says which}
      - alertname: BayesdAlertsLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: late}
            exp_annotations: {summary: late judges its rules over a minute late}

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
