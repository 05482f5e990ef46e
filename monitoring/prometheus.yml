# For docker-compose.yml. A service's name resolves to each of its containers.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: pagetrail
    dns_sd_configs:
      - {names: [worker, api, batch], type: A, port: 9100}
