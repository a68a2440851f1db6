config:
  zones: { internal: ["*.corp.example", gateway.example, 10.0.0.0/8, "fd00::/8"] }
  issuers: [{ iss: partner, principals: ["partner:*"], scopes: [crm.read], ctx: { tenant: "partner-*" } }]

shared:
  - &send { phase: send }
  - &wider { phase: send, expect: [not_narrower] }
  - &partner { phase: send, issuer: partner, principal: "partner:ops", task: { actions: [], context: { tenant: partner-eu } } }
  - &ranks [none, internal, any]

cases:
  - name: each form of scope narrows
    <<: *send
    grants:
      - scopes: ["task:delegate", "crm.*", "fs:read:/data", "fs:list:*", "net:egress:internal", "net:get:*.a.example", "net:put:*", User.Read]
      - scopes:
          [crm.read, "crm.reports.*", "fs:read:/data/Q3 résumés", "fs:list:/", "net:egress:db.corp.example", "net:egress:*.eu.corp.example",
           "net:egress:gateway.example", "net:egress:10.1.2.3", "net:egress:[fd00::1]", "net:get:*.b.a.example", "net:put:internal", User.Read]
    expect: []

  - { <<: *wider, name: a new scope, grants: [{ scopes: ["task:delegate", crm.read] }, { scopes: [crm.export] }] }
  - { <<: *wider, name: a wildcard under a literal, grants: [{ scopes: ["task:delegate", crm.read] }, { scopes: ["crm.*"] }] }
  - { <<: *wider, name: a neighbouring namespace, grants: [{ scopes: ["task:delegate", "crm.*"] }, { scopes: [crmx.read] }] }
  - { <<: *wider, name: an opaque scope under a wildcard, grants: [{ scopes: ["task:delegate", "user.*"] }, { scopes: [user.Read] }] }
  - { <<: *wider, name: a neighbouring directory, grants: [{ scopes: ["task:delegate", "fs:read:/data"] }, { scopes: ["fs:read:/data-old"] }] }
  - { <<: *wider, name: another action on a directory, grants: [{ scopes: ["task:delegate", "fs:read:/data"] }, { scopes: ["fs:write:/data"] }] }
  - { <<: *wider, name: every host under a zone, grants: [{ scopes: ["task:delegate", "net:egress:internal"] }, { scopes: ["net:egress:*"] }] }
  - { <<: *wider, name: an address outside a zone, grants: [{ scopes: ["task:delegate", "net:egress:internal"] }, { scopes: ["net:egress:11.0.0.1"] }] }
  - { <<: *wider, name: a suffix under its own pattern, grants: [{ scopes: ["task:delegate", "net:egress:*.a.example"] }, { scopes: ["net:egress:a.example"] }] }

  - name: each type of constraint tightens
    <<: *send
    grants:
      - scopes: ["task:delegate"]
        constraints:
          [{ key: a, max: 10 }, { key: a, min: 1 }, { key: b, one_of: [x, y] }, { key: b, not_one_of: [z] }, { key: c, prefix: "s3://" },
           { key: d, rank: internal, order: *ranks }, { key: e, max_lifetime: 5 }, { key: e, max_subtree: 5 }, { key: f, units: 5 }]
      - scopes: []
        constraints:
          [{ key: a, max: 9.5 }, { key: a, min: 2 }, { key: b, one_of: [y] }, { key: b, not_one_of: [w, z] }, { key: c, prefix: "s3://a/" },
           { key: d, rank: none, order: *ranks }, { key: e, max_lifetime: 4 }, { key: e, max_subtree: 5 }, { key: f, units: 5 }]
    expect: []

  - { <<: *wider, name: a dropped bound, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, max: 1 }] }, { scopes: [], constraints: [] }] }
  - { <<: *wider, name: a larger max, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, max: 1 }] }, { scopes: [], constraints: [{ key: a, max: 2 }] }] }
  - { <<: *wider, name: a smaller min, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, min: 2 }] }, { scopes: [], constraints: [{ key: a, min: 1 }] }] }
  - { <<: *wider, name: a longer one_of, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, one_of: [x] }] }, { scopes: [], constraints: [{ key: a, one_of: [x, y] }] }] }
  - { <<: *wider, name: a shorter not_one_of, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, not_one_of: [x] }] }, { scopes: [], constraints: [{ key: a, not_one_of: [] }] }] }
  - { <<: *wider, name: a shorter prefix, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, prefix: ab }] }, { scopes: [], constraints: [{ key: a, prefix: a }] }] }
  - { <<: *wider, name: a later rank, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, rank: none, order: *ranks }] }, { scopes: [], constraints: [{ key: a, rank: any, order: *ranks }] }] }
  - { <<: *wider, name: a rank in another order, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, rank: none, order: *ranks }] }, { scopes: [], constraints: [{ key: a, rank: any, order: [any, none] }] }] }
  - { <<: *wider, name: a larger budget, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, max_subtree: 1 }] }, { scopes: [], constraints: [{ key: a, max_subtree: 2 }] }] }
  - { <<: *wider, name: a bound of another type, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, max: 9 }] }, { scopes: [], constraints: [{ key: a, max_lifetime: 1 }] }] }
  - { <<: *wider, name: a changed unknown bound, grants: [{ scopes: ["task:delegate"], constraints: [{ key: a, units: 9 }] }, { scopes: [], constraints: [{ key: a, units: 1 }] }] }
  - { <<: *wider, name: a raised del_max_depth, grants: [{ scopes: ["task:delegate"], claims: { del_max_depth: 2 } }, { scopes: [], claims: { del_max_depth: 3 } }] }

  - name: a child that outlives its parent
    <<: *send
    grants: [{ scopes: ["task:delegate"] }, { scopes: [], claims: { exp: 4000000000 } }]
    expect: [expired]

  - { <<: *partner, name: a root within its issuer's limits, grants: [{ scopes: [crm.read], ctx: { tenant: partner-eu } }], expect: [] }
  - { <<: *partner, name: a scope beyond the issuer's, grants: [{ scopes: ["crm.*"], ctx: { tenant: partner-eu } }], expect: [issuer_not_authorized] }
  - { <<: *partner, name: another issuer's principal, principal: "acct:ceo", grants: [{ scopes: [crm.read], ctx: { tenant: partner-eu } }], expect: [issuer_not_authorized] }
  - { <<: *partner, name: a root that pins no tenant, grants: [{ scopes: [crm.read] }], expect: [issuer_not_authorized] }
