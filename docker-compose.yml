# docker compose up -d
# docker compose exec decisis decisis token create --org dev --role admin
name: decisis

services:
  decisis:
    build: .
    command: [serve, --no-projector]
    init: true
    restart: unless-stopped
    stop_grace_period: 40s
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      <<: &database
        DECISIS_DATABASE_URL: postgresql://decisis@postgres/decisis
        PGPASSWORD: ${POSTGRES_PASSWORD:-decisis} # outside the URL, it needs no escaping
      DECISIS_WORKERS: ${DECISIS_WORKERS:-1}
      DECISIS_EXAMPLE: ${DECISIS_EXAMPLE:-false}
      # For TLS, mount the two files and name them here. The image's health check then uses https.
      # DECISIS_TLS_CERT: /etc/decisis/cert.pem
      # DECISIS_TLS_KEY: /etc/decisis/key.pem
    ports:
      - 127.0.0.1:8470:8470
      - 127.0.0.1:47821:47821
    volumes:
      - signing-key:/var/lib/decisis
      - models:/var/cache/decisis

  projector:
    build: .
    command: [project]
    init: true
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment: *database
    healthcheck:
      disable: true # the image's check asks an HTTP server, and this has none
    volumes:
      - models:/var/cache/decisis

  # No port is published: only the two services above reach it.
  postgres:
    image: pgvector/pgvector:0.8.5-pg18
    restart: unless-stopped
    stop_grace_period: 60s
    shm_size: 512mb
    command:
      - postgres
      - --shared_buffers=512MB
      - --maintenance_work_mem=256MB
      - --max_wal_size=4GB
      - --max_connections=250
      # Errors quote values, and redaction cannot reach this log.
      - --log_min_messages=log
      - --log_min_error_statement=panic
    environment:
      POSTGRES_USER: decisis
      POSTGRES_DB: decisis
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-decisis}
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=decisis]
      interval: 2s
      timeout: 5s
      retries: 30

volumes:
  database:
  signing-key:
  models:
