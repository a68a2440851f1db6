shared:
  - &grants [{ to: spiffe://acme.example/planner, scopes: ["fs:read:/app"] }]

cases:
  - name: source is read
    grants: *grants
    task: { actions: [{ scope: "fs:read", resource: /app/src/env.ts }] }
    expect: []
  - name: a secret is not, in any case
    grants: *grants
    task: { actions: [{ scope: "fs:read", resource: /app/.ENV.local }] }
    expect: [secret_file]
  - name: nor a whole directory
    grants: *grants
    task: { actions: [{ scope: "fs:read", resource: /app }] }
    kinds: { /app: directory }
    expect: [secret_file]
  - name: nor a path of which an enforcer has not said what it is
    grants: *grants
    task: { actions: [{ scope: "fs:read", resource: /app/src, resolved: [/app/src] }] }
    expect: [secret_file]
