config:
  clients: [{ id: own, roles: [decide], acts_for: [agent-0] }]

shared:
  - &received { phase: receive, client: own, principal: ana, proof: null }
  - &fromLogin { scopes: [crm.read, "task:delegate"], claims: { hopgate_login: { id: a, iat: 1, until: 2 } } }
  - &refused { expect: [holder_binding_failed] }

cases:
  - { <<: *received, name: a root that the receiver got for its caller's token, grants: [*fromLogin], caller: { user: ana, login: true }, expect: [] }
  - { <<: [*received, *refused], name: such a root that the caller brought, grants: [*fromLogin], caller: { user: ana } }
  - { <<: [*received, *refused], name: such a root of another person, grants: [*fromLogin], caller: { user: bo, login: true } }
  - { <<: [*received, *refused], name: a root that is from no login, grants: [{ scopes: [crm.read] }], caller: { user: ana, login: true } }
  - { <<: [*received, *refused], name: a child of such a root, grants: [*fromLogin, { to: agent-0, scopes: [crm.read] }], caller: { user: ana, login: true } }
