# What to add to Prometheus's own configuration. Give each cluster a job whose name begins with wardrik.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: wardrik
    scrape_interval: 15s
    static_configs:
      - targets: ["10.0.0.1:4750", "10.0.0.2:4750", "10.0.0.3:4750"]
