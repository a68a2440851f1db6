shared:
  - &planner { to: "spiffe://acme.example/planner", scopes: ["crm.*", "task:delegate"] }
  - &read { task: { actions: [{ scope: crm.read }] } }
  - &globex
    grants: [{ <<: *planner, ctx: { tenant: globex } }]
    task: { context: { tenant: globex }, actions: [{ scope: crm.read }] }

cases:
  - { <<: *globex, name: Globex on a Monday morning, at: "2027-01-04T08:00:00+01:00", expect: [] }
  - { <<: *globex, name: Globex in the evening, at: "2027-07-05T18:00:00+02:00", expect: [outside_office_hours] }
  - { <<: *globex, name: Globex on a Sunday, at: "2027-01-03T12:00:00+01:00", expect: [outside_office_hours] }
  - { <<: *read, name: another tenant on a Sunday, at: "2027-01-03T12:00:00+01:00", grants: [*planner], expect: [] }
  - { name: an export, grants: [*planner], task: { actions: [{ scope: crm.export }] }, expect: [export_frozen] }
  - { <<: *read, name: the treasury's two hops, principal: "acct:treasury@acme.example", grants: [*planner, *planner], expect: [] }
  - { <<: *read, name: the treasury's third hop, principal: "acct:treasury@acme.example", grants: [*planner, *planner, *planner], expect: [chain_too_long] }
  - { name: an approved vendor, phase: send, grants: [*planner, { to: "spiffe://vendor.example/unit-a", scopes: [] }], expect: [] }
  - { name: its sibling, phase: send, grants: [*planner, { to: "spiffe://vendor.example/unit-b", scopes: [] }], expect: [vendor_not_approved] }
