config:
  arguments: { crm.read: [rows], mail.send: [] }

shared:
  - &rows { grants: [{ scopes: ["crm.*", mail.send], constraints: [{ key: max_rows, max: 10 }] }] }
  - &each
    grants:
      - scopes: [crm.read]
        constraints:
          - { key: age, min: 18 }
          - { key: region, one_of: [eu, 1, false] }
          - { key: table, not_one_of: [pay] }
          - { key: bucket, prefix: "s3://acme/" }
          - { key: egress, rank: internal, order: [none, internal, any] }
  - &within { age: 18, region: eu, table: hr, bucket: "s3://acme/q3", egress: internal }
  - &beyond { expect: [ceiling_exceeded] }

cases:
  - { <<: *rows, name: a value at its max, task: { actions: [{ scope: crm.read, args: { rows: 10 } }] }, expect: [] }
  - { <<: [*rows, *beyond], name: a value over its max, task: { actions: [{ scope: crm.read, args: { rows: 10.5 } }] } }
  - { <<: [*rows, *beyond], name: null under a max, task: { actions: [{ scope: crm.read, args: { rows: null } }] } }
  - { <<: [*rows, *beyond], name: false under a max, task: { actions: [{ scope: crm.read, args: { rows: false } }] } }
  - { <<: [*rows, *beyond], name: a negative value under a max, task: { actions: [{ scope: crm.read, args: { rows: -1 } }] } }
  - { <<: [*rows, *beyond], name: a value given in a send, phase: send, task: { actions: [{ scope: crm.read, args: { rows: 11 } }] } }
  - { <<: [*rows, *beyond], name: a value given for a scope that need not have it, task: { actions: [{ scope: mail.send, args: { rows: 11 } }] } }
  - { <<: [*rows, *beyond], name: a value over a narrow's max, narrow: { constraints: [{ key: max_rows, max: 5 }] }, task: { actions: [{ scope: crm.read, args: { rows: 6 } }] } }
  - { <<: [*rows, *beyond], name: a narrow loosens nothing, narrow: { constraints: [{ key: max_rows, max: 99 }] }, task: { actions: [{ scope: crm.read, args: { rows: 11 } }] } }
  - { <<: *rows, name: a missing value, task: { actions: [{ scope: crm.read, args: { row: 1 } }] }, expect: [argument_missing] }
  - { <<: *rows, name: a missing value for a scope that is not declared, task: { actions: [{ scope: crm.export }] }, expect: [argument_missing] }
  - { <<: *rows, name: a scope that is declared not to have the value, task: { actions: [{ scope: mail.send }] }, expect: [] }
  - { <<: *rows, name: a missing value in a send, phase: send, task: { actions: [{ scope: crm.read }] }, expect: [] }

  - name: an argument that no scope declares is never excused
    grants: [{ scopes: [mail.send], constraints: [{ key: max_recipients, max: 1 }] }]
    task: { actions: [{ scope: mail.send }] }
    expect: [argument_missing]

  - name: the root's min lets a value be negative
    grants: [{ scopes: [crm.read], constraints: [{ key: max_rows, max: 10 }, { key: max_rows, min: -10 }] }]
    task: { actions: [{ scope: crm.read, args: { rows: -5 } }] }
    expect: []

  - name: a child's min does not
    <<: *beyond
    grants:
      - { scopes: [crm.read, "task:delegate"], constraints: [{ key: max_rows, max: 10 }] }
      - { scopes: [crm.read], constraints: [{ key: max_rows, max: 10 }, { key: max_rows, min: -10 }] }
    task: { actions: [{ scope: crm.read, args: { rows: -5 } }] }

  - { <<: *each, name: each type admits, task: { actions: [{ scope: crm.read, args: *within }, { scope: crm.read, args: { <<: *within, region: false, egress: none } }] }, expect: [] }
  - { <<: [*each, *beyond], name: under a min, task: { actions: [{ scope: crm.read, args: { <<: *within, age: 17 } }] } }
  - { <<: [*each, *beyond], name: a string over a min, task: { actions: [{ scope: crm.read, args: { <<: *within, age: "19" } }] } }
  - { <<: [*each, *beyond], name: not in a one_of, task: { actions: [{ scope: crm.read, args: { <<: *within, region: "1" } }] } }
  - { <<: [*each, *beyond], name: in a not_one_of, task: { actions: [{ scope: crm.read, args: { <<: *within, table: pay } }] } }
  - { <<: [*each, *beyond], name: a list under a not_one_of, task: { actions: [{ scope: crm.read, args: { <<: *within, table: [pay] } }] } }
  - { <<: [*each, *beyond], name: without a prefix, task: { actions: [{ scope: crm.read, args: { <<: *within, bucket: "s3://other/" } }] } }
  - { <<: [*each, *beyond], name: past a rank, task: { actions: [{ scope: crm.read, args: { <<: *within, egress: any } }] } }
  - { <<: [*each, *beyond], name: outside a rank's order, task: { actions: [{ scope: crm.read, args: { <<: *within, egress: other } }] } }
  - { <<: [*each, *beyond], name: a narrow's list adds nothing, narrow: { constraints: [{ key: region, one_of: [eu, cn] }] }, task: { actions: [{ scope: crm.read, args: { <<: *within, region: cn } }] } }
  - { <<: [*each, *beyond], name: a narrow's not_one_of drops nothing, narrow: { constraints: [{ key: table, not_one_of: [log] }] }, task: { actions: [{ scope: crm.read, args: { <<: *within, table: pay } }] } }

  - name: an unknown constraint, even in a send that gives no value
    phase: send
    grants: [{ scopes: [crm.read], constraints: [{ key: quota, units: 5 }] }]
    task: { actions: [{ scope: crm.read }] }
    expect: [unknown_constraint]
  - { <<: *rows, name: an omitted argument is never excused, task: { actions: [{ scope: mail.send, omitted: [rows] }] }, expect: [argument_missing] }

  - &numbers
    name: a number that a deny list of numbers lacks
    grants: [{ scopes: [crm.read], constraints: [{ key: account, not_one_of: [4400123] }] }]
    task: { actions: [{ scope: crm.read, args: { account: 5 } }] }
    expect: []
  - { <<: [*beyond, *numbers], name: a barred number as a string, task: { actions: [{ scope: crm.read, args: { account: "4400123" } }] } }
  - { <<: [*beyond, *numbers], name: a type that the deny list lacks, task: { actions: [{ scope: crm.read, args: { account: "04400123" } }] } }
  - name: a value that is spelt as a member of another type is
    grants: [{ scopes: [crm.read], constraints: [{ key: account, not_one_of: [12, "34"] }] }]
    task: { actions: [{ scope: crm.read, args: { account: 34 } }] }
    <<: *beyond
  - name: a narrow does not add a type to a deny list
    <<: [*beyond, *numbers]
    narrow: { constraints: [{ key: account, not_one_of: [4400123, none] }] }
    task: { actions: [{ scope: crm.read, args: { account: "04400123" } }] }
  - name: a child does not add a type to a deny list
    grants:
      - { scopes: [crm.read, "task:delegate"], constraints: [{ key: account, not_one_of: [7001] }] }
      - { scopes: [crm.read], constraints: [{ key: account, not_one_of: [7001, none] }] }
    task: { actions: [{ scope: crm.read, args: { account: "07001" } }] }
    expect: [not_narrower, ceiling_exceeded]
