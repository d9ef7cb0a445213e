global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # The rules look for this job name. List a standby daemon too.
  - job_name: pricepilot
    static_configs:
      - targets: ["127.0.0.1:8750"]
