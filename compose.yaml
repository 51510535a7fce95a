# Fondly with PostgreSQL and Redis. Its settings go in a file named .env; see docs/deployment.md.
name: fondly

services:
  fondly:
    build: .
    command: [fondly, serve, --host, 0.0.0.0, --workers, "${WORKERS:-1}"]
    env_file:
      - path: .env
        required: false
    environment:
      FONDLY_DATABASE_URL: ${FONDLY_DATABASE_URL:-postgresql://fondly@postgres/fondly}
      FONDLY_REDIS_URL: ${FONDLY_REDIS_URL:-redis://redis}
      # Outside the URL, the password needs no escaping.
      PGPASSWORD: ${PGPASSWORD:-${POSTGRES_PASSWORD:-}}
    # The image's OLLAMA_HOST names the host so. On Linux, Docker needs telling.
    extra_hosts:
      - host.docker.internal:host-gateway
    ports:
      - 127.0.0.1:8420:8420
    volumes:
      - data:/data
      - models:/models
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy
    init: true
    # Turns have 30 s to finish, and other requests as long again.
    stop_grace_period: 70s
    restart: unless-stopped

  postgres:
    image: postgres:15
    # Its errors would otherwise quote the rows that they are about.
    command: [postgres, -c, max_connections=200, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: fondly
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets the database up listens only on a socket file.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fondly]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    # It holds only rate-limit counts.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  data:
  models:
  postgres:
