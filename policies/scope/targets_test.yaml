config:
  arguments: { pay.send: [amount], pay.refund: [], "fs:read": [], "fs:write": [bytes] }
  zones: { internal: ["*.corp.example"] }

shared:
  - &scopes ["pay.*", payroll.run, crm.read, shop.order, mail.send, "fs:read:/data", "fs:write:/data", "net:egress:*", "task:delegate"]
  - &beyond { expect: [ceiling_exceeded] }
  - &missing { expect: [argument_missing] }
  - &allowed { expect: [] }
  - &amountBound { key: max_amount, max: 500, scope: "pay.*" }
  - &amount { grants: [{ scopes: *scopes, constraints: [*amountBound] }] }
  - &bytes { grants: [{ scopes: *scopes, constraints: [{ key: max_bytes, max: 10, scope: "fs:write:/data/out" }] }] }
  - &priceBound { key: price, max: 20, at: /items/*/price }
  - &price { grants: [{ scopes: *scopes, constraints: [*priceBound] }] }
  - &toBound { key: to, email_domain: [Acme.example, kiln.example], at: /to/* }
  - &to { grants: [{ scopes: *scopes, constraints: [*toBound] }] }
  - &refunds { grants: [{ scopes: *scopes, constraints: [*amountBound, { key: max_amount, min: -50, scope: pay.refund }] }] }
  - &once { grants: [{ scopes: *scopes, constraints: [{ key: max_calls, max_lifetime: 1 }, { key: max_bytes, max_lifetime: 6 }] }] }
  - &read { scope: "fs:read", resource: /data/a }
  - &write { scope: "fs:write", resource: /data/out/a }

cases:
  - { <<: [*amount, *allowed], name: a scope that is not bound, task: { actions: [{ scope: payroll.run, args: { amount: 900 } }, { scope: crm.read }] } }
  - { <<: [*amount, *beyond], name: a scope that is bound, task: { actions: [{ scope: crm.read }, { scope: pay.send, args: { amount: 501 } }] } }
  - { <<: [*amount, *missing], name: arguments excuses nothing in a bound's own scope, task: { actions: [{ scope: pay.refund }] } }
  - { <<: [*amount, *allowed], name: a send needs no value, phase: send, task: { actions: [{ scope: pay.refund }] } }
  - { <<: [*bytes, *beyond], name: a path beneath the scope, task: { actions: [{ <<: *write, args: { bytes: 11 } }] } }
  - { <<: [*bytes, *beyond], name: a directory above the scope, task: { actions: [{ scope: "fs:write", resource: /data, args: { bytes: 11 } }] } }
  - { <<: [*bytes, *allowed], name: a path beside the scope, task: { actions: [{ scope: "fs:write", resource: /data/outbox, args: { bytes: 11 } }] } }

  - name: a path that leads into the scope
    <<: [*bytes, *beyond]
    task: { actions: [{ scope: "fs:write", resource: /data/link, resolved: [/data/link, /data/out/a], args: { bytes: 11 } }] }

  - name: a host in the scope's zone
    <<: *beyond
    grants: [{ scopes: *scopes, constraints: [{ key: method, one_of: [GET], scope: "net:egress:internal" }] }]
    task: { actions: [{ scope: "net:egress", resource: db.corp.example, args: { method: POST } }] }

  - name: an unknown type passes nothing, whatever its scope
    grants: [{ scopes: *scopes, constraints: [{ key: to, suffix: x, scope: mail.send }] }]
    task: { actions: [{ scope: crm.read }] }
    expect: [unknown_constraint]

  - { <<: [*refunds, *allowed], name: a negative value where the root's min binds, task: { actions: [{ scope: pay.refund, args: { amount: -5 } }] } }
  - { <<: [*refunds, *beyond], name: a negative value where it does not, task: { actions: [{ scope: pay.send, args: { amount: -5 } }] } }

  - name: a negative value where the root's min reads another value
    <<: *beyond
    grants: [{ scopes: *scopes, constraints: [*priceBound, { key: price, min: -5, at: /discount }] }]
    task: { actions: [{ scope: shop.order, args: { discount: 0, items: [{ price: -900 }] } }] }

  - { <<: [*price, *allowed], name: every value passes, task: { actions: [{ scope: shop.order, args: { price: 99, items: [{ price: 20 }, { price: 0 }] } }] } }
  - { <<: [*price, *allowed], name: an empty list, task: { actions: [{ scope: shop.order, args: { items: [] } }] } }
  - { <<: [*price, *beyond], name: one value fails, task: { actions: [{ scope: shop.order, args: { items: [{ price: 1 }, { price: 21 }] } }] } }
  - { <<: [*price, *beyond], name: a value that is false, task: { actions: [{ scope: shop.order, args: { items: [{ price: false }] } }] } }
  - { <<: [*price, *beyond], name: a value that is no list, task: { actions: [{ scope: shop.order, args: { items: { price: 21 } } }] } }
  - { <<: [*price, *missing], name: one value is absent, task: { actions: [{ scope: shop.order, args: { items: [{ price: 1 }, {}] } }] } }
  - { <<: [*price, *missing], name: the key's name is not read, task: { actions: [{ scope: shop.order, args: { price: 1 } }] } }
  - { <<: [*price, *missing], name: the list is omitted, task: { actions: [{ scope: shop.order, omitted: [items] }] } }
  - { <<: [*price, *beyond], name: a send's given values, phase: send, task: { actions: [{ scope: shop.order, args: { items: [{}, { price: 21 }] } }] } }

  - name: a step that is a number names a member too, and there may be sixteen steps
    <<: *allowed
    grants: [{ scopes: *scopes, constraints: [{ key: n, max: 1, at: /0/1/a~1b/*/*/*/*/*/*/*/*/*/*/*/*/n }] }]
    task: { actions: [{ scope: crm.read, args: { "0": [null, { a/b: [[{ n: 1 }]] }] } }] }

  - { <<: [*to, *allowed], name: addresses in any case, task: { actions: [{ scope: mail.send, args: { to: ["O'Neil+q3@ACME.example", a@kiln.example] } }] } }
  - { <<: [*to, *beyond], name: a subdomain, task: { actions: [{ scope: mail.send, args: { to: a@mail.acme.example } }] } }
  - { <<: [*to, *beyond], name: two addresses in one, task: { actions: [{ scope: mail.send, args: { to: "root,a@acme.example" } }] } }
  - { <<: [*to, *beyond], name: two domains, task: { actions: [{ scope: mail.send, args: { to: a@other.example@acme.example } }] } }
  - { <<: [*to, *beyond], name: a relay route, task: { actions: [{ scope: mail.send, args: { to: "a%other.example@acme.example" } }] } }
  - { <<: [*to, *beyond], name: an option, task: { actions: [{ scope: mail.send, args: { to: -t@acme.example } }] } }
  - { <<: [*to, *beyond], name: a NUL, task: { actions: [{ scope: mail.send, args: { to: "a\0@acme.example" } }] } }
  - { <<: [*to, *beyond], name: a Kelvin sign for a k, task: { actions: [{ scope: mail.send, args: { to: "a@\u212Ailn.example" } }] } }
  - { <<: [*to, *beyond], name: no local part, task: { actions: [{ scope: mail.send, args: { to: "@acme.example" } }] } }

  - { <<: [*once, *allowed], name: one call is charged once, task: { actions: [{ <<: *read, args: { bytes: 6 } }, { <<: *write, same_call: true }] } }
  - { <<: [*once, *beyond], name: plain actions add up, task: { actions: [{ <<: *read, args: { bytes: 1 } }, { <<: *write, args: { bytes: 1 } }] } }
  - { <<: [*once, *missing], name: a call is excused only if each part is, task: { actions: [*read, { <<: *write, same_call: true }] } }
  - { <<: [*bytes, *beyond], name: a call is bound through any part, task: { actions: [{ <<: *read, args: { bytes: 11 } }, { <<: *write, same_call: true }] } }
  - { <<: [*bytes, *allowed], name: and not through the next call, task: { actions: [{ <<: *read, args: { bytes: 11 } }, { <<: *read, same_call: true }, { <<: *write, args: { bytes: 1 } }] } }

  - name: budgets on one key are charged by their own scopes
    <<: *allowed
    grants: [{ scopes: *scopes, constraints: [{ key: max_amount, max_lifetime: 10, scope: pay.send }, { key: max_amount, max_lifetime: 3, scope: pay.refund }] }]
    task: { actions: [{ scope: pay.send, args: { amount: 10 } }, { scope: pay.refund, args: { amount: 3 } }, { scope: crm.read }] }

  - name: a budget on a scope's calls
    <<: *beyond
    grants: [{ scopes: *scopes, constraints: [{ key: max_calls, max_lifetime: 1, scope: "fs:write" }] }]
    task: { actions: [*write, *read, { <<: *write, same_call: true }] }

  - name: a budget takes the sum of a pointer's values, whatever its key
    <<: *beyond
    grants: [{ scopes: *scopes, constraints: [{ key: max_calls, max_subtree: 39, at: /items/*/price }] }]
    task: { actions: [{ scope: shop.order, args: { items: [{ price: 20 }, { price: 20 }] } }] }

  - { name: a child narrows a scope, phase: send, grants: [{ scopes: *scopes, constraints: [*amountBound] }, { scopes: [pay.send], constraints: [{ <<: *amountBound, scope: pay.send }] }], expect: [not_narrower] }
  - { name: a child moves a pointer, phase: send, grants: [{ scopes: *scopes, constraints: [*priceBound] }, { scopes: [pay.send], constraints: [{ <<: *priceBound, at: /fee }] }], expect: [not_narrower] }
  - { name: a child adds a domain, phase: send, grants: [{ scopes: *scopes, constraints: [*toBound] }, { scopes: [pay.send], constraints: [{ <<: *toBound, email_domain: [acme.example, b.example] }] }], expect: [not_narrower] }
  - { name: a child drops a domain, phase: send, grants: [{ scopes: *scopes, constraints: [*toBound] }, { scopes: [pay.send], constraints: [{ <<: *toBound, email_domain: [ACME.example] }] }], expect: [] }
