# Two replicas on one PostgreSQL. docs/operations.md says how to start it.
x-replica: &replica
  build: ../..
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    HOPGATE_STORE: postgres://hopgate:${POSTGRES_PASSWORD:?}@postgres/hopgate
    HOPGATE_RUNTIME_TOKEN: ${HOPGATE_RUNTIME_TOKEN:?}
    HOPGATE_ADMIN_TOKEN: ${HOPGATE_ADMIN_TOKEN:?}
  configs:
    - { source: hopgate, target: /etc/hopgate/hopgate.yaml }

# A directory, because a file that is mounted by itself stays the old one when it is replaced.
x-trust: &trust { type: bind, source: "${TRUST_DIR:?}", target: /etc/trust, read_only: true }

services:
  hopgate-1:
    <<: *replica
    ports: ["127.0.0.1:8181:8181"]
    volumes: [log-1:/var/lib/hopgate, *trust]
  hopgate-2:
    <<: *replica
    ports: ["127.0.0.1:8182:8181"]
    volumes: [log-2:/var/lib/hopgate, *trust]
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment: { POSTGRES_USER: hopgate, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?}" }
    volumes: [store:/var/lib/postgresql/data]
    healthcheck: { test: [CMD, pg_isready, -h, 127.0.0.1, -U, hopgate], interval: 2s, retries: 30 }

configs:
  hopgate: { file: ./replica.yaml }

volumes: { log-1: {}, log-2: {}, store: {} }
