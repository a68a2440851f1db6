config:
  zones:
    internal: [db.corp.example, "*.lab.example", 10.0.0.0/8]
    build: [10.1.0.0/16, ci.other.example]
    partners: ["*.partner.example", 192.0.2.0/24, "fd00::/8"]

shared:
  - &read { grants: [{ scopes: [crm.read] }], task: { actions: [{ scope: crm.read }] } }
  - &plain { id: r1, epoch: 1000, allow_reissue: false }
  - &epoch { id: r2, epoch: 1000, allow_reissue: true }

cases:
  - { <<: *read, name: a revocation hits later tokens too, revocations: [{ hop: 0, token: { iat: 2000 }, entries: [*plain] }], expect: [revoked] }
  - { <<: *read, name: an epoch hits an earlier token, revocations: [{ hop: 0, token: { iat: 995 }, entries: [*epoch] }], expect: [revoked] }
  - { <<: *read, name: an epoch hits a token dated ahead within the tolerance, revocations: [{ hop: 0, token: { iat: 1005 }, entries: [*epoch] }], expect: [revoked] }
  - { <<: *read, name: an epoch spares a later token, revocations: [{ hop: 0, token: { iat: 1006 }, entries: [*epoch] }], expect: [] }
  - { <<: *read, name: one hit among misses, revocations: [{ hop: 0, token: { iat: 2000 }, entries: [*epoch, *plain] }], expect: [revoked] }

  - name: a revoked wildcard hits a scope under it
    <<: *read
    revocations: [{ hop: 0, token: { iat: 0, scopes: { crm.read: literal } }, entries: [{ <<: *plain, scope: { "crm.*": wildcard } }] }]
    expect: [revoked]

  - name: a revoked scope hits a wildcard over it
    <<: *read
    revocations: [{ hop: 0, token: { iat: 0, scopes: { "crm.*": wildcard } }, entries: [{ <<: *plain, scope: { crm.export: literal } }] }]
    expect: [revoked]

  - name: a revoked scope spares a token without it
    <<: *read
    revocations: [{ hop: 0, token: { iat: 0, scopes: { crm.read: literal } }, entries: [{ <<: *plain, scope: { mail.send: literal } }] }]
    expect: []

  - name: a revoked zone hits a pattern that shares a host with it
    <<: *read
    revocations: [{ hop: 0, token: { iat: 0, scopes: { "net:egress:*.corp.example": network } }, entries: [{ <<: *plain, scope: { "net:egress:internal": network } }] }]
    expect: [revoked]

  - name: a revoked pattern hits a zone with a pattern beneath it
    <<: *read
    revocations: [{ hop: 0, token: { iat: 0, scopes: { "net:egress:internal": network } }, entries: [{ <<: *plain, scope: { "net:egress:*.example": network } }] }]
    expect: [revoked]

  - name: a revoked zone hits another with a block in common
    <<: *read
    revocations: [{ hop: 0, token: { iat: 0, scopes: { "net:egress:build": network } }, entries: [{ <<: *plain, scope: { "net:egress:internal": network } }] }]
    expect: [revoked]

  - name: a revoked zone spares one that has nothing in common
    <<: *read
    revocations: [{ hop: 0, token: { iat: 0, scopes: { "net:egress:partners": network } }, entries: [{ <<: *plain, scope: { "net:egress:internal": network } }] }]
    expect: []

  - name: a revoked zone spares another action on its hosts
    <<: *read
    revocations: [{ hop: 0, token: { iat: 0, scopes: { "net:listen:*.corp.example": network } }, entries: [{ <<: *plain, scope: { "net:egress:internal": network } }] }]
    expect: []

  - { <<: *read, name: a valid status, statuses: [{ hop: 0, status: 0 }], expect: [] }
  - { <<: *read, name: an invalid status, statuses: [{ hop: 0, status: 1 }], expect: [revoked] }
  - { <<: *read, name: a suspended status, statuses: [{ hop: 0, status: 2 }], expect: [revoked] }
  - { <<: *read, name: a status that cannot be had, statuses: [{ hop: 0, problem: the list is unreachable }], expect: [status_unknown] }
