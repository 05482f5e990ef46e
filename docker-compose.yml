# docs/deploying.md says how to use this. Every port is on loopback.
x-pagetrail: &pagetrail
  build: .
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["site:/site:ro"]
  environment:
    PAGETRAIL_KAFKA_BROKERS: kafka:19092
    PAGETRAIL_REDIS_URL: redis://redis:6379
    PAGETRAIL_BATCH_IN_WORKERS: "false"
    PAGETRAIL_METRICS_HOST: 0.0.0.0
    PAGETRAIL_METRICS_PORT: "9100"
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
    secrets: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9100/readyz')"]
    interval: 10s
    timeout: 8s
    start_period: 60s

services:
  worker:
    <<: *pagetrail
    command: [worker]

  batch:
    <<: *pagetrail
    command: [batch, --watch]

  api:
    <<: *pagetrail
    command: [serve, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:8080:8080"]

  traffic:
    <<: *pagetrail
    profiles: [demo]
    command: [publish, --synthetic]
    restart: "no"
    healthcheck: {disable: true}

  # Writes pagetrail.toml once, with random tokens.
  secrets:
    image: python:3.12-slim
    network_mode: none
    volumes: ["site:/site"]
    working_dir: /site
    command:
      - python
      - -c
      - |
        import pathlib, secrets
        file, names = pathlib.Path("pagetrail.toml"), ["api_token", "admin_token", "address_secret"]
        file.exists() or file.write_text("".join(f'{name} = "{secrets.token_hex(24)}"\n' for name in names))

  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: HOST://:9092,CONTROLLER://:9093,INSIDE://:19092
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: ["CMD", "/opt/kafka/bin/kafka-topics.sh", "--bootstrap-server", "localhost:9092", "--list"]
      interval: 10s
      retries: 12

  redis:
    image: redis:7.4
    command: ["redis-server", "--appendonly", "yes", "--maxmemory-policy", "noeviction"]
    restart: unless-stopped
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 5s

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./monitoring:/etc/prometheus:ro", "prometheus:/prometheus"]

volumes:
  kafka:
  redis:
  site:
  prometheus:
