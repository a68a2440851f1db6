shared:
  - &payments spiffe://acme.example/payments
  - &planner spiffe://acme.example/planner
  - &pay { actions: [{ scope: pay.send }] }
  - &ledger { actions: [{ scope: ledger.read }] }

config:
  clients: [{ id: gateway, token_sha256: "0000000000000000000000000000000000000000000000000000000000000000", roles: [decide] }]

cases:
  - name: the payments agent pays
    grants: [{ to: *payments, scopes: [pay.send] }]
    task: *pay
    expect: []
  - name: an agent that is listed and not approved does not
    grants: [{ to: *planner, scopes: [pay.send] }]
    task: *pay
    expect: [agent_not_approved]
  - name: nor does one that is not listed
    grants: [{ to: spiffe://acme.example/new, scopes: [pay.send] }]
    task: *pay
    expect: [agent_not_approved]
  - name: nor a holder that names itself the payments agent
    client: gateway
    grants: [{ to: *planner, scopes: [pay.send, "task:delegate"] }, { to: *payments, scopes: [pay.send] }]
    proof: {}
    task: *pay
    expect: [agent_not_approved]

  - name: someone in finance reads the ledger
    grants: [{ to: *planner, scopes: [ledger.read], claims: { principal_claims: { groups: [finance] } } }]
    task: *ledger
    expect: []
  - name: someone with no groups does not
    grants: [{ to: *planner, scopes: [ledger.read] }]
    task: *ledger
    expect: [not_in_finance]
  - name: a holder cannot add a group
    grants:
      - { to: *planner, scopes: [ledger.read, "task:delegate"] }
      - { to: *payments, scopes: [ledger.read], claims: { principal_claims: { groups: [finance] } } }
    task: *ledger
    expect: [not_in_finance]
