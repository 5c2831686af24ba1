# Scrapes app.js, and often, so that a short range and a short bake time are enough.
global:
  scrape_interval: 1s
scrape_configs:
  - job_name: search
    static_configs:
      - targets: ["127.0.0.1:9191"]
