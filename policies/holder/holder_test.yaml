config:
  clients:
    - { id: gateway, roles: [decide] }
    - { id: planner, roles: [decide], acts_for: [planner] }
    - { id: executor, roles: [decide], acts_for: [executor] }
    - { id: runtime, roles: [decide], enforcer: true, acts_for: ["team/*"] }

shared:
  - &hop
    grants: [{ to: planner, scopes: [crm.read, "task:delegate"] }, { to: executor, scopes: [crm.read] }]
    task: { actions: [{ scope: crm.read }] }
  - &root { phase: receive, client: runtime, proof: null, grants: [{ to: team/a, scopes: [crm.read] }] }
  - &listed { hop: 1, id: executor, signed_by: holder, key_listed: true }

cases:
  - { <<: *hop, name: an agent acts on its own chain, client: executor, expect: [] }
  - { <<: *hop, name: the sender cannot act as the holder, client: planner, expect: [holder_binding_failed] }
  - { <<: *hop, name: a pattern proves only what it matches, client: runtime, expect: [holder_binding_failed] }
  - { <<: *hop, name: a gateway needs a proof, client: gateway, expect: [holder_binding_failed] }
  - { <<: *hop, name: a gateway with the holder's proof, client: gateway, proof: {}, listed_agents: [*listed], expect: [] }
  - { <<: *hop, name: a key that a holder chose does not prove an agent with its own client, client: gateway, proof: {}, expect: [holder_binding_failed] }
  - { <<: *hop, name: nor does a listed key further up, client: gateway, proof: {}, listed_agents: [{ <<: *listed, hop: 0, id: planner }], expect: [holder_binding_failed] }
  - { <<: *hop, name: it proves any other name, client: gateway, proof: {}, grants: [{ scopes: [crm.read, "task:delegate"] }, { scopes: [crm.read] }], expect: [] }
  - { <<: *hop, name: a key that the issuer chose proves the agent, client: gateway, proof: {}, grants: [{ to: executor, scopes: [crm.read] }], expect: [] }
  - { <<: *hop, name: a holder cannot bind a listed agent's name to another key, client: executor, listed_agents: [{ <<: *listed, key_listed: false }], expect: [holder_binding_failed] }
  - { <<: *hop, name: the issuer can, client: executor, listed_agents: [{ hop: 0, id: planner, signed_by: issuer, key_listed: false }], expect: [] }
  - { <<: *hop, name: another agent's proof, client: gateway, proof: { by: planner }, listed_agents: [*listed], expect: [holder_binding_failed] }
  - { <<: *hop, name: a replayed proof, client: gateway, proof: { replayed: true }, listed_agents: [*listed], expect: [holder_binding_failed] }
  - { <<: *hop, name: a proof that is given must be valid, client: executor, proof: { problem: it is stale }, expect: [holder_binding_failed] }
  - { <<: *hop, name: the sender sends, phase: send, client: planner, expect: [] }
  - { <<: *hop, name: the holder cannot send as the sender, phase: send, client: executor, expect: [holder_binding_failed] }
  - { <<: *hop, name: the holder receives with the sender's proof, phase: receive, client: executor, expect: [] }
  - { <<: *hop, name: receiving needs a proof, phase: receive, client: executor, proof: null, expect: [holder_binding_failed] }
  - { <<: *hop, name: even an enforcer needs a proof to receive a hop, phase: receive, proof: null, expect: [holder_binding_failed] }
  - { <<: *hop, name: the issuer's key does not prove a holder, phase: receive, client: executor, proof: { by: test-issuer }, expect: [holder_binding_failed] }
  - { <<: *hop, name: only the holder's client receives, phase: receive, client: planner, expect: [holder_binding_failed] }

  - { <<: *root, name: a root from the network needs a proof, caller: {}, expect: [holder_binding_failed] }
  - { <<: *root, name: unless its own principal sends it, caller: { user: test-principal }, expect: [] }
  - { <<: *root, name: another user may not, caller: { user: other }, expect: [holder_binding_failed] }
  - { <<: *root, name: nor may its principal to an agent's own client, client: executor, grants: [{ to: executor, scopes: [] }], caller: { user: test-principal }, expect: [holder_binding_failed] }
  - { <<: *root, name: a caller cannot make an enforcer act as another agent, proof: {}, caller: {}, audience: team/b, grants: [{ to: team/a, scopes: [], claims: { aud: team/b } }], expect: [holder_binding_failed] }

  - name: an enforcer receives a root without a proof
    phase: receive
    client: runtime
    proof: null
    grants: [{ to: team/a, scopes: [crm.read] }]
    expect: []

  - name: an agent receives a root with its issuer's proof
    phase: receive
    client: executor
    grants: [{ to: executor, scopes: [crm.read] }]
    expect: []

  - name: an agent does not receive a root without one
    phase: receive
    client: executor
    proof: null
    grants: [{ to: executor, scopes: [crm.read] }]
    expect: [holder_binding_failed]

  - name: an issuer's proof does not act for the holder of its root
    client: gateway
    proof: { by: test-issuer }
    grants: [{ to: executor, scopes: [crm.read] }]
    task: { actions: [{ scope: crm.read }] }
    expect: [holder_binding_failed]
