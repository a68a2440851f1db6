shared:
  - &may_delegate { scopes: [crm.read, "task:delegate"] }

cases:
  - name: a chain as long as its bound
    phase: send
    grants: [{ <<: *may_delegate, claims: { del_max_depth: 2 } }, *may_delegate]
    expect: []

  - name: a chain longer than the root's bound
    phase: send
    grants: [{ <<: *may_delegate, claims: { del_max_depth: 2 } }, *may_delegate, *may_delegate]
    expect: [depth_invalid]

  - name: a chain longer than a child's bound
    phase: send
    grants: [*may_delegate, { <<: *may_delegate, claims: { del_max_depth: 2 } }, *may_delegate]
    expect: [depth_invalid]

  - name: a depth out of sequence
    phase: send
    grants: [*may_delegate, *may_delegate, { <<: *may_delegate, claims: { del_depth: 1 } }]
    expect: [depth_invalid]

  - name: a child of a holder that may not delegate
    phase: send
    grants: [*may_delegate, { scopes: [crm.read] }, { scopes: [crm.read] }]
    expect: [delegation_not_permitted]
