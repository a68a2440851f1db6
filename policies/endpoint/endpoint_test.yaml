config:
  local_agents: ["acme/*"]
  endpoint_exceptions:
    - { principal: saas, url: "https://a.example/a2a", expires: "2027-06-30T00:00:00Z", waive: [card_unsigned, principal_unattested], reason: Reviewed }

shared:
  - &send { phase: send, grants: [{ to: vendor/a, scopes: [] }] }
  - &view { principal: vendor/a, keys: null, interfaces: ["https://a.example/a2a"] }
  - &signature { signer: vendor/a, key: k1, federated: null, covered: *view }
  - &card { signed: true, served: *view, signatures: [*signature] }
  - &certificate { trusted: true, host_match: exact, principals: [vendor/a], federated: ["vendor/*"] }
  - &web { <<: *certificate, principals: [], federated: [] }
  - &target { url: "https://a.example/a2a", card: *card, certificate: *certificate }
  - &saas { phase: send, grants: [{ to: saas, scopes: [] }] }
  - &unsigned { <<: *target, card: { served: { <<: *view, principal: null } }, certificate: *web }

cases:
  - { <<: *send, name: one principal throughout, target: *target, expect: [] }
  - { <<: *send, name: a web certificate with an attestation, target: { <<: *target, certificate: *web, attestation: { principal: vendor/a, key: k1 } }, expect: [] }
  - { <<: *send, name: a card that names no principal has its signer's, target: { <<: *target, card: { <<: *card, signatures: [{ <<: *signature, covered: { <<: *view, principal: null } }] } }, expect: [] }
  - { <<: *send, name: a card that its parent company signed too, target: { <<: *target, card: { <<: *card, signatures: [{ <<: *signature, signer: vendor, key: k0 }, *signature] } }, expect: [] }
  - { <<: *send, name: a signer under a federation, target: { <<: *target, card: { <<: *card, signatures: [{ <<: *signature, federated: ["vendor/*"] }] } }, expect: [] }
  - { name: a local agent in the process, phase: send, grants: [{ to: acme/a, scopes: [] }], expect: [] }
  - { name: a local agent with a card and no URL, phase: send, grants: [{ to: acme/a, scopes: [] }], target: {}, expect: [] }
  - { name: a local agent on loopback, phase: send, grants: [{ to: acme/a, scopes: [] }], target: { url: "http://127.0.0.1:9/" }, expect: [] }
  - { name: a local name at a remote URL, phase: send, grants: [{ to: acme/a, scopes: [] }], target: { url: "https://a.example/a2a" }, expect: [target_missing] }
  - { <<: *send, name: a remote name on loopback, target: { url: "http://127.0.0.1:9/" }, expect: [target_missing] }
  - { <<: *send, name: no target, expect: [target_missing] }
  - { <<: *send, name: an unsigned card, target: { <<: *target, card: { served: *view } }, expect: [card_unsigned] }
  - { <<: *send, name: a signature that does not verify, target: { <<: *target, card: { <<: *card, signatures: [] } }, expect: [card_signature_invalid] }
  - { <<: *send, name: a signer that its federation does not cover, target: { <<: *target, card: { <<: *card, signatures: [{ <<: *signature, federated: ["other/*"] }] } }, expect: [card_signature_invalid] }
  - { <<: *send, name: a card signed by the parent company alone, target: { <<: *target, card: { <<: *card, signatures: [{ <<: *signature, signer: vendor }] } }, expect: [card_signer_mismatch] }
  - { <<: *send, name: a token for another agent, grants: [{ to: vendor/b, scopes: [] }], target: *target, expect: [grantee_mismatch] }
  - { <<: *send, name: a key that the card does not publish, target: { <<: *target, card: { <<: *card, signatures: [{ <<: *signature, covered: { <<: *view, keys: [other] } }] } }, expect: [grantee_mismatch] }
  - { <<: *send, name: a URL that is served but not signed, target: { <<: *target, card: { <<: *card, signatures: [{ <<: *signature, covered: { <<: *view, interfaces: [] } }] } }, expect: [url_not_in_card] }
  - { <<: *send, name: a URL that is not https, target: { <<: *target, url: "http://a.example/", card: { <<: *card, signatures: [{ <<: *signature, covered: { <<: *view, interfaces: ["http://a.example/"] } }] } }, expect: [url_not_in_card] }
  - { <<: *send, name: an untrusted certificate, target: { <<: *target, certificate: { <<: *certificate, trusted: false } }, expect: [certificate_untrusted] }
  - { <<: *send, name: a wildcard certificate, target: { <<: *target, certificate: { <<: *certificate, host_match: wildcard } }, expect: [wildcard_certificate] }
  - { <<: *send, name: another host's certificate, target: { <<: *target, certificate: { <<: *certificate, host_match: none } }, expect: [host_mismatch] }
  - { <<: *send, name: a sibling's certificate, target: { <<: *target, certificate: { <<: *certificate, principals: [vendor/b] } }, expect: [principal_mismatch] }
  - { <<: *send, name: a certificate for several principals, target: { <<: *target, certificate: { <<: *certificate, principals: [vendor/a, vendor/b] } }, expect: [principal_mismatch] }
  - { <<: *send, name: an attestation of another principal, target: { <<: *target, attestation: { principal: vendor/b, key: k1 } }, expect: [principal_mismatch] }
  - { <<: *send, name: a web certificate alone, target: { <<: *target, certificate: *web }, expect: [principal_unattested] }
  - { <<: *send, name: a URI that no federation vouches for, target: { <<: *target, certificate: { <<: *certificate, federated: [] } }, expect: [principal_unattested] }
  - { <<: *send, name: an attestation under another key, target: { <<: *target, certificate: *web, attestation: { principal: vendor/a, key: k2 } }, expect: [principal_unattested] }
  - { <<: *saas, name: an exception, target: *unsigned, expect: [] }
  - { <<: *saas, name: an exception waives only its codes, target: { <<: *unsigned, certificate: { <<: *web, trusted: false } }, expect: [certificate_untrusted] }
  - { <<: *saas, name: an exception that has expired, at: "2027-06-30T00:00:00Z", target: *unsigned, expect: [card_unsigned, principal_unattested] }
  - { <<: *saas, name: an exception for another URL, target: { <<: *unsigned, url: "https://a.example/other" }, expect: [card_unsigned, url_not_in_card, principal_unattested] }
  - { <<: *send, name: an exception for another holder, target: *unsigned, expect: [card_unsigned, principal_unattested] }
