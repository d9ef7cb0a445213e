# pricepilot with PostgreSQL and Prometheus, published on this machine's loopback only.
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16)    # keep it, for example in deploy/.env
#   docker compose -f deploy/compose.yml up --build
name: pricepilot

services:
  pricepilot:
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      PRICEPILOT_STORE_URL: postgresql+psycopg://pricepilot:${POSTGRES_PASSWORD:?set it first}@postgres/pricepilot
    volumes: ["pricepilot:/var/lib/pricepilot"]
    ports: ["127.0.0.1:8750:8750", "127.0.0.1:9090:9090"]
    depends_on:
      postgres: {condition: service_healthy}
    init: true
    restart: unless-stopped
    stop_grace_period: 3m

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: pricepilot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it first}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=pricepilot"]
      interval: 5s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.42.0
    # On the daemon's own loopback, where /metrics needs no token.
    network_mode: service:pricepilot
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

volumes:
  pricepilot:
  postgres:
  prometheus:
