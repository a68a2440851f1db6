shared:
  - &pinned
    phase: send
    grants: [{ scopes: ["task:delegate"], ctx: { tenant: acme } }, { scopes: [], claims: { ctx: { purpose: summary } } }]

cases:
  - { <<: *pinned, name: every pin holds, task: { actions: [], context: { tenant: acme, purpose: summary, session: s1 } }, expect: [] }
  - { <<: *pinned, name: another tenant than the root's, task: { actions: [], context: { tenant: globex, purpose: summary } }, expect: [context_drift] }
  - { <<: *pinned, name: the child's pin is missing, task: { actions: [], context: { tenant: acme } }, expect: [context_drift] }
  - { <<: *pinned, name: no context, expect: [context_drift] }
  - { name: another audience, phase: send, grants: [{ scopes: [] }], audience: someone-else, expect: [audience_mismatch] }
  - { name: one of several audiences, phase: send, grants: [{ scopes: [], claims: { aud: [a, b] } }], audience: b, expect: [] }
