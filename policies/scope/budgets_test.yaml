shared:
  - &lifetime { scopes: [pay.send, "task:delegate"], constraints: [{ key: max_spend, max_lifetime: 0.3 }] }
  - &subtree { scopes: [pay.send, "task:delegate"], constraints: [{ key: max_spend, max_subtree: 0.3 }] }
  - &pay { task: { actions: [{ scope: pay.send, args: { spend: 0.2 } }] } }
  - &root_spent { spent: [{ hop: 0, key: max_spend, amount: 0.2 }] }
  - &over { expect: [ceiling_exceeded] }
  - &calls
    grants:
      - scopes: ["crm.*", mail.send, "fs:read:/data"]
        constraints:
          - { key: max_calls, max_lifetime: 3 }
          - { key: "max_calls[crm.*]", max_lifetime: 1 }
          - { key: "max_calls[fs:read]", max_lifetime: 2 }
          - { key: "max_calls[fs:read:/data/big]", max_lifetime: 0 }

cases:
  - { <<: *pay, name: sums are exact, grants: [*lifetime], spent: [{ hop: 0, key: max_spend, amount: 0.1 }], expect: [] }
  - { <<: [*pay, *root_spent, *over], name: more than is left, grants: [*lifetime] }
  - { <<: [*pay, *root_spent, *over], name: more than is left in a send, phase: send, grants: [*lifetime] }
  - { <<: [*pay, *root_spent, *over], name: delegating resets no lifetime, grants: [*lifetime, *lifetime] }
  - { <<: [*pay, *root_spent], name: a token that the issuer signed starts its own lifetime, grants: [*lifetime, { <<: *lifetime, signed_by: issuer }], expect: [] }
  - { <<: [*pay, *root_spent, *over], name: but never its own subtree, grants: [*subtree, { <<: *subtree, signed_by: issuer }] }
  - { <<: *over, name: actions share a budget, grants: [*lifetime], task: { actions: [{ scope: pay.send, args: { spend: 0.2 } }, { scope: pay.send, args: { spend: 0.2 } }] } }
  - { <<: *over, name: a negative amount refunds nothing, grants: [*lifetime], task: { actions: [{ scope: pay.send, args: { spend: -1 } }] } }
  - { name: a missing amount, grants: [*lifetime], task: { actions: [{ scope: pay.send }] }, expect: [argument_missing] }
  - { <<: *calls, name: calls within each count, task: { actions: [{ scope: crm.read }, { scope: mail.send }, { scope: "fs:read", resource: /data/a }] }, expect: [] }
  - { <<: [*calls, *over], name: too many calls, spent: [{ hop: 0, key: max_calls, amount: 3 }], task: { actions: [{ scope: mail.send, args: { calls: 0 } }] } }
  - { <<: [*calls, *over], name: too many calls under a wildcard, task: { actions: [{ scope: crm.read }, { scope: crm.export }] } }
  - { <<: [*calls, *over], name: too many reads, spent: [{ hop: 0, key: "max_calls[fs:read]", amount: 2 }], task: { actions: [{ scope: "fs:read", resource: /data/a }] } }
  - { <<: [*calls, *over], name: a directory counts against a part of it, task: { actions: [{ scope: "fs:read", resource: /data }] } }
