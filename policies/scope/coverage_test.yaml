config:
  zones: { internal: ["*.corp.example", 10.0.0.0/8] }
  clients:
    - { id: reader, roles: [decide], acts_for: [agent-0], narrow: { scopes: [crm.read] } }
    - { id: stranger, roles: [decide] }

shared:
  - &held { grants: [{ scopes: ["crm.*", User.Read, "fs:read:/data/reports", "net:egress:internal", "net:egress:api.partner.example"] }] }
  - &refused { <<: *held, expect: [scope_not_granted] }

cases:
  - name: each form of action
    <<: *held
    task:
      context: { tenant: acme }
      actions:
        - { scope: crm.read }
        - { scope: User.Read }
        - { scope: "fs:read", resource: "/data/reports/${tenant}/*.csv" }
        - { scope: "fs:read", resource: /data/reports/latest, resolved: [/data/reports/q4.csv] }
        - { scope: "net:egress", resource: "https://API.Partner.example./v1" }
        - { scope: "net:egress", resource: "10.1.2.3:5432" }
    expect: []

  - { <<: *refused, name: a scope that is not granted, task: { actions: [{ scope: pay.send }] } }
  - { <<: *refused, name: one action among several, task: { actions: [{ scope: crm.read }, { scope: pay.send }, { scope: crm.read }] } }
  - { <<: *refused, name: an action of a send, phase: send, task: { actions: [{ scope: pay.send }] } }
  - { <<: *refused, name: an action of a receive, phase: receive, task: { actions: [{ scope: pay.send }] } }
  - { <<: *refused, name: a neighbouring directory, task: { actions: [{ scope: "fs:read", resource: /data/reports-old/q1.csv }] } }
  - { <<: *refused, name: a write under a read grant, task: { actions: [{ scope: "fs:write", resource: /data/reports/q1.csv }] } }
  - { <<: *refused, name: a pattern above the grant, task: { actions: [{ scope: "fs:read", resource: "/data/*/q1.csv" }] } }
  - { <<: *refused, name: a file scope as an action skips no resolver, task: { actions: [{ scope: "fs:read:/data/reports" }] } }
  - { <<: *refused, name: a link out of the grant, task: { actions: [{ scope: "fs:read", resource: /data/reports/latest, resolved: [/data/secrets/key] }] } }
  - { <<: *refused, name: a link into the grant, task: { actions: [{ scope: "fs:read", resource: /data/secrets/inward, resolved: [/data/reports/q4.csv] }] } }
  - { <<: *refused, name: a host that only starts like a granted one, task: { actions: [{ scope: "net:egress", resource: "https://api.partner.example.other.example/" }] } }
  - { <<: *refused, name: a name that starts like an address in a zone, task: { actions: [{ scope: "net:egress", resource: 10.0.0.1.other.example }] } }
  - { <<: *refused, name: the request's narrow, narrow: { scopes: [crm.read] }, task: { actions: [{ scope: crm.export }] }, effective: [crm.read] }
  - { <<: *refused, name: the client's narrow, client: reader, task: { actions: [{ scope: crm.export }] }, effective: [crm.read] }
  - { <<: *refused, name: a narrow adds nothing, narrow: { scopes: [pay.send] }, task: { actions: [{ scope: pay.send }] }, effective: [] }
  - { <<: *held, name: a path that climbs, task: { actions: [{ scope: "fs:read", resource: /data/reports/../secrets }] }, expect: [unresolvable] }

  - name: a narrow and a zone that overlap without one covering the other
    <<: *held
    narrow: { scopes: ["net:egress:*.example"] }
    task: { actions: [{ scope: "net:egress", resource: db.corp.example }] }
    expect: []

  - name: an unproven caller is refused an escape too
    <<: *held
    client: stranger
    task: { actions: [{ scope: "fs:read", resource: /data/reports/latest, resolved: [/data/secrets/key] }] }
    expect: [holder_binding_failed, scope_not_granted]

  - name: a private address that is granted itself, or by a zone, beneath a grant of every host
    grants: [{ scopes: ["net:egress:*", "task:delegate"] }, { scopes: ["net:egress:*", "net:egress:[::1]", "net:egress:internal"] }]
    task: { actions: [{ scope: "net:egress", resource: "[::1]:80", as: address }, { scope: "net:egress", resource: 10.1.2.3, as: address }] }
    expect: []
  - name: a private address under a grant of every host
    grants: [{ scopes: ["net:egress:*", "net:egress:10.1.2.4"] }]
    task: { actions: [{ scope: "net:egress", resource: 10.1.2.3, as: address }] }
    expect: [scope_not_granted]
  - name: a private address whose zone only the parent names, beneath a grant of every host
    grants: [{ scopes: ["net:egress:*", "net:egress:internal", "task:delegate"] }, { scopes: ["net:egress:*"] }]
    task: &private { actions: [{ scope: "net:egress", resource: 10.1.2.3, as: address }] }
    expect: [scope_not_granted]
  - name: a private address that only a narrow names
    grants: [{ scopes: ["net:egress:*"] }]
    narrow: { scopes: ["net:egress:10.1.2.3"] }
    task: *private
    expect: [scope_not_granted]
  - name: a private address under a narrow to every host
    grants: [{ scopes: ["net:egress:internal"] }]
    narrow: { scopes: ["net:egress:*"] }
    task: *private
    expect: [scope_not_granted]
  - name: a private address that the grant and the narrow both name
    grants: [{ scopes: ["net:egress:internal"] }]
    narrow: { scopes: ["net:egress:*", "net:egress:10.1.2.3"] }
    task: *private
    expect: []
  - name: a private address under a narrow that has no scopes
    grants: [{ scopes: ["net:egress:internal"] }]
    narrow: { constraints: [] }
    task: *private
    expect: []
