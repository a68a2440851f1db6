# An agent that can reach nothing but its sidecar. docs/sidecar.md says what else must hold.
# The service must be on the same network, as hopgate.
x-confined: &confined
  network_mode: service:researcher
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  # It owns the network namespace, and so the name that other agents call.
  researcher:
    build: ../..
    user: "0"
    init: true
    cap_drop: [ALL]
    cap_add: [NET_ADMIN]
    entrypoint: [sh, -c, "nft -f /etc/hopgate/confine-agent.nft && exec sleep infinity"]
    healthcheck: { test: [CMD, nft, list, table, inet, hopgate], interval: 2s }
    configs: [{ source: rules, target: /etc/hopgate/confine-agent.nft }]
  sidecar:
    <<: *confined
    build: ../..
    user: "1000"
    read_only: true
    command: [sidecar, --config, /etc/hopgate/sidecar.yaml]
    stop_grace_period: 40s
    depends_on:
      researcher: { condition: service_healthy }
      # So that it stops first, and lets the agent's tasks finish.
      agent: { condition: service_started }
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:4100/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    configs: [{ source: sidecar, target: /etc/hopgate/sidecar.yaml }]
    volumes:
      - state:/var/lib/hopgate
      - { type: bind, source: "${SECRETS_DIR:?}", target: /etc/secrets, read_only: true }
  agent:
    <<: *confined
    image: ${AGENT_IMAGE:?}
    user: "2000"
    depends_on:
      researcher: { condition: service_healthy }
    environment: { http_proxy: "http://127.0.0.1:4101", https_proxy: "http://127.0.0.1:4101", no_proxy: 127.0.0.1 }

configs:
  rules: { file: ./confine-agent.nft }
  sidecar: { file: ./sidecar.yaml }

volumes: { state: {} }
