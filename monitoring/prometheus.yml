global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# If the service has tokens, add to each job:
#   authorization:
#     credentials_file: /etc/prometheus/bayesd-read-token
scrape_configs:
  # List every host. Each adds up its own workers.
  - job_name: bayesd
    static_configs:
      - targets: ["127.0.0.1:8000"]

  # List one host or the load balancer, since every host reads the same store.
  - job_name: bayesd-estimators
    params:
      tag: ["monitor:yes"]
    static_configs:
      - targets: ["127.0.0.1:8000"]
