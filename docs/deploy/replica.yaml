# The configuration of each replica in compose.yaml.
state_dir: /var/lib/hopgate
store_env: HOPGATE_STORE
clients:
  - { id: runtime, token_env: HOPGATE_RUNTIME_TOKEN, roles: [decide], enforcer: true, acts_for: ["spiffe://acme.example/*"] }
  - { id: security, token_env: HOPGATE_ADMIN_TOKEN, roles: [admin] }
issuers:
  - { iss: "https://issuer.acme.example", jwks_file: ../trust/issuer.jwks.json }
local_agents: ["spiffe://acme.example/*"]
