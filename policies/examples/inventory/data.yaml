agents:
  spiffe://acme.example/payments: { owner: treasury, may_pay: true }
  spiffe://acme.example/planner: { owner: platform, may_pay: false }
