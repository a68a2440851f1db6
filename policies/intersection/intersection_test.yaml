cases:
  - name: the effective authority of a narrowing chain is its last grant
    phase: send
    grants:
      - scopes: ["crm.*", mail.send, "task:delegate"]
      - scopes: [crm.read, crm.export, "task:delegate"]
      - scopes: [crm.read]
    expect: []
    effective: [crm.read]

  - name: a scope that a middle hop dropped does not come back
    grants:
      - scopes: ["task:delegate", "fs:read:/data", "net:egress:*"]
      - scopes: ["task:delegate", "fs:read:/data"]
      - scopes: ["fs:read:/data", "net:egress:*"]
    task: { actions: [{ scope: "net:egress", resource: "https://example.com/" }] }
    expect: [not_narrower, scope_not_granted]
    effective: ["fs:read:/data"]

  - name: a child does not fall back to its parent's grant
    grants: [{ scopes: ["crm.*", "task:delegate"] }, { scopes: [crm.read] }]
    task: { actions: [{ scope: crm.export }] }
    expect: [scope_not_granted]
    effective: [crm.read]

  - name: a wider child leaves its parent's narrower scope effective
    grants: [{ scopes: [crm.read, "task:delegate"] }, { scopes: ["crm.*"] }]
    task: { actions: [{ scope: crm.export }] }
    expect: [not_narrower, scope_not_granted]
    effective: [crm.read]

  - name: a bound that a child loosens still holds
    grants:
      - { scopes: [crm.read, "task:delegate"], constraints: [{ key: max_rows, max: 10 }] }
      - { scopes: [crm.read], constraints: [{ key: max_rows, max: 1000 }] }
    task: { actions: [{ scope: crm.read, args: { rows: 11 } }] }
    expect: [not_narrower, ceiling_exceeded]

  - name: a bound that only the child has holds
    grants: [{ scopes: [crm.read, "task:delegate"] }, { scopes: [crm.read], constraints: [{ key: max_rows, max: 10 }] }]
    task: { actions: [{ scope: crm.read, args: { rows: 11 } }] }
    expect: [ceiling_exceeded]

  - name: an empty intersection is valid for a task that needs nothing
    phase: send
    grants: [{ scopes: [crm.read, "task:delegate"] }, { scopes: [] }]
    expect: []
    effective: []

  - name: another resolution algorithm
    phase: send
    grants: [{ scopes: [crm.read], claims: { res_alg: union-v1 } }]
    expect: [algorithm_unsupported]

  - name: an empty card digest
    phase: send
    grants: [{ scopes: [crm.read], claims: { card_digest: "" } }]
    expect: [card_digest_missing]

  - name: the hash of another transcript
    phase: send
    grants: [{ scopes: [crm.read, "task:delegate"] }, { scopes: [crm.read], claims: { res_hash: other } }]
    expect: [transcript_mismatch]

  - name: a card that is not the pinned one
    phase: send
    grants: [{ scopes: [crm.read] }]
    target: { card: { digest: other } }
    expect: [card_changed]

  - name: a card vetoes what it does not advertise
    phase: send
    grants: [{ scopes: [crm.read] }]
    target: { card: { advertised: [{ mail.send: literal }] } }
    expect: [card_cannot_honor]

  - name: a card need not advertise task:delegate
    phase: send
    grants: [{ scopes: [crm.read, "task:delegate"] }]
    target: { card: { advertised: [{ "crm.*": wildcard }] } }
    expect: []

  - name: a card adds nothing
    phase: send
    grants: [{ scopes: [crm.read] }]
    target: { card: { advertised: [{ "crm.*": wildcard }] } }
    task: { actions: [{ scope: crm.export }] }
    expect: [scope_not_granted]
    effective: [crm.read]
