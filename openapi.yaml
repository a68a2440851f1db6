openapi: 3.1.0
info:
  title: hopgate
  version: "1"
  summary: Policy decisions for AI agents that delegate work to each other.
  description: >-
    A request body is read as UTF-8 JSON whatever its content type, up to 1 MiB and 64 levels of nesting.
    An unknown member is an error. No failure yields an allow.
  license: { name: Apache-2.0, identifier: Apache-2.0 }
servers:
  - url: http://127.0.0.1:8181
security:
  - client: []

paths:
  /v1/decide:
    post:
      operationId: decide
      summary: Allow or deny a hand-over or a tool call. Needs the role `decide`.
      parameters:
        - name: Idempotency-Key
          in: header
          description: >-
            For 60 seconds, the same client's same body under this key is judged as if the first had spent nothing, and
            spends no budget, limit, proof or approval a second time. Make a new one for each invocation.
          schema: { type: string, pattern: "^[!-~]{1,255}$" }
        - name: traceparent
          in: header
          description: W3C Trace Context. Its trace id is logged. One that is not valid is ignored.
          schema: { type: string }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/DecideRequest" }
      responses:
        "200":
          description: The decision, whether allow or deny. It is already in the log.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Decision" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/calls:
    post:
      operationId: checkCall
      summary: >-
        Whose tasks a call with no chain may touch. It uses up the proof. Needs the role `decide`, and an `acts_for`
        that matches `audience`.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/CallRequest" }
      responses:
        "200":
          description: The answer, whether allow or deny.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/CallDecision" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/preflight:
    post:
      operationId: preflight
      summary: >-
        For an enforcer that resolves files itself: which of a request's actions it may read directories for.
        Decides nothing. Needs the role `decide`.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/DecideRequest" }
      responses:
        "200":
          description: Indexes into `task.actions`. Any other file action will be denied.
          content:
            application/json:
              schema:
                type: object
                required: [walkable]
                additionalProperties: false
                properties:
                  walkable: { type: array, items: { type: integer } }
        default: { $ref: "#/components/responses/Problem" }

  /v1/usable:
    post:
      operationId: usable
      summary: >-
        Which of some scopes a chain could use now, so that a list of tools can leave out the rest. It allows nothing,
        spends nothing and is not logged. Needs the role `decide`.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/UsableRequest" }
      responses:
        "200":
          description: The scopes, or why the chain is refused.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/UsableScopes" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/prepare:
    post:
      operationId: prepare
      summary: Build a token for an agent to sign. Decides nothing. Needs the role `decide`.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/PrepareRequest" }
      responses:
        "200":
          description: Sign `signing_input`, then append `.` and the signature in unpadded base64url.
          content:
            application/json:
              schema:
                type: object
                required: [signing_input]
                additionalProperties: false
                properties:
                  signing_input: { type: string }
        default: { $ref: "#/components/responses/Problem" }

  /v1/revocations:
    post:
      operationId: revoke
      summary: Revoke. Needs the role `admin`, or an `acts_for` that matches `issuer`.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/RevocationRequest" }
      responses:
        "201":
          description: The revocation is durable, and in force on every worker and replica.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Revocation" }
        default: { $ref: "#/components/responses/Problem" }
    get:
      operationId: listRevocations
      summary: List the revocations in force, oldest first. Needs the role `admin`.
      parameters:
        - { name: limit, in: query, description: "The newest this many: 1,000 unless given, and 10,000 at most.", schema: { type: integer, minimum: 1 } }
        - { name: q, in: query, description: "Text, in any case, that its id, a name, its scope, its reason or its client has.", schema: { type: string, maxLength: 2048 } }
        - { name: cursor, in: query, description: The `next` of the page before., schema: { type: string } }
      responses:
        "200":
          description: The revocations.
          content:
            application/json:
              schema:
                type: object
                required: [revocations, total]
                additionalProperties: false
                properties:
                  revocations: { type: array, items: { $ref: "#/components/schemas/Revocation" } }
                  total: { description: "How many are in force, whatever `q` is.", type: integer }
                  next: { description: Leads to older ones. Absent on the last page., type: string }
        default: { $ref: "#/components/responses/Problem" }

  /v1/revocations/{id}:
    delete:
      operationId: liftRevocation
      summary: Lift a revocation. Needs the role `admin`.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "204": { description: It is lifted. }
        default: { $ref: "#/components/responses/Problem" }

  /v1/decisions:
    get:
      operationId: searchDecisions
      summary: Search the decision log, newest first. With PostgreSQL it is every replica's. Needs the role `admin`.
      parameters:
        - { name: since, in: query, description: An ISO 8601 time or Unix seconds., schema: { type: string } }
        - { name: until, in: query, description: An ISO 8601 time or Unix seconds., schema: { type: string } }
        - { name: principal, in: query, description: The chain's `sub`., schema: { type: string } }
        - { name: agent, in: query, description: The holder of any token of the chain., schema: { type: string } }
        - { name: task, in: query, description: The task's `id`., schema: { type: string } }
        - { name: code, in: query, description: "The code of any reason, alone or as gate/code.", schema: { type: string } }
        - { name: warning, in: query, description: The code of any warning., schema: { type: string } }
        - { name: root, in: query, description: The hash of the first token's signing input., schema: { type: string } }
        - { name: trace, in: query, description: A W3C trace id., schema: { type: string, pattern: "^[0-9a-f]{32}$", description: 32 lower-case hex digits } }
        - { name: decision, in: query, description: "`observed` is a denial that was not enforced.", schema: { enum: [allow, deny, observed] } }
        - { name: limit, in: query, description: 50 unless given., schema: { type: integer, minimum: 1, maximum: 1000 } }
        - { name: cursor, in: query, description: The `next` of the page before., schema: { type: string } }
      responses:
        "200":
          description: One page. `next` is absent on the last.
          content:
            application/json:
              schema:
                type: object
                required: [decisions]
                additionalProperties: false
                properties:
                  decisions: { type: array, items: { $ref: "#/components/schemas/LoggedDecision" } }
                  next: { type: string }
        default: { $ref: "#/components/responses/Problem" }

  /v1/decisions/{id}:
    get:
      operationId: getDecision
      summary: One decision's record, with the grants of its chain. Needs the role `admin`.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200":
          description: The record.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/ExplainedDecision" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/overview:
    get:
      operationId: getOverview
      summary: Counts of recent decisions, from the log. With PostgreSQL they are every replica's. Needs the role `admin`.
      parameters:
        - { name: minutes, in: query, description: How far back. 60 unless given., schema: { type: integer, minimum: 1, maximum: 1440 } }
      responses:
        "200":
          description: The counts.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Overview" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/token:
    post:
      operationId: exchangeToken
      summary: RFC 8693. Turns a person's token into a root. Needs the role `decide`, and is 404 without `login`.
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema: { $ref: "#/components/schemas/TokenExchange" }
      responses:
        "200":
          description: The root.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/IssuedRoot" }
        "400":
          description: A refusal.
          content:
            application/json:
              schema:
                type: object
                required: [error, error_description]
                additionalProperties: false
                properties:
                  error: { type: string }
                  error_description: { type: string }
        default: { $ref: "#/components/responses/Problem" }

  /v1/approvals:
    get:
      operationId: listApprovals
      summary: The 200 oldest pending approvals that this client may see. Needs the role `approver` or `admin`.
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [approvals, total]
                additionalProperties: false
                properties:
                  approvals: { type: array, items: { $ref: "#/components/schemas/Approval" } }
                  total: { type: integer }
        default: { $ref: "#/components/responses/Problem" }

  /v1/approvals/{id}:
    parameters:
      - { name: id, in: path, required: true, schema: { type: string } }
    get:
      operationId: getApproval
      summary: One approval, for an approver, an admin or a client that asked for it.
      parameters:
        - name: wait
          in: query
          description: While it is pending, hold the answer for this many seconds at most.
          schema: { type: number, minimum: 0, maximum: 60 }
      responses:
        "200":
          description: The approval.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Approval" }
        default: { $ref: "#/components/responses/Problem" }
    post:
      operationId: answerApproval
      summary: Approves or rejects. Needs the role `approver`, and a client that did not ask. 409 unless it is pending.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/ApprovalAnswer" }
      responses:
        "200":
          description: The approval, as answered.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Approval" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/policy:
    get:
      operationId: getPolicy
      summary: The policy in force, and why the last edit was rejected, if it was. Needs the role `admin`.
      responses:
        "200":
          description: The policy's status.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/PolicyStatus" }
        default: { $ref: "#/components/responses/Problem" }

  /healthz:
    get:
      operationId: health
      summary: The process is alive.
      security: []
      responses:
        "200": { $ref: "#/components/responses/Ok" }

  /readyz:
    get:
      operationId: readiness
      summary: Every worker can decide.
      security: []
      responses:
        "200": { $ref: "#/components/responses/Ok" }
        default: { $ref: "#/components/responses/Problem" }

  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics, summed over the workers.
      security: []
      responses:
        "200":
          description: The text exposition format.
          content:
            text/plain:
              schema: { type: string }

components:
  securitySchemes:
    client: { type: http, scheme: bearer }

  responses:
    Ok:
      description: All is well.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            additionalProperties: false
            properties:
              status: { const: ok }
    Problem:
      description: The request was not decided (400, 401, 403, 404, 405, 409, 413, 429 or 503). Treat it as a denial.
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }

  schemas:
    Phase:
      enum: [send, receive, act]

    Chain:
      description: Compact JWS tokens, root first.
      type: array
      maxItems: 16
      items: { type: string }

    Context:
      type: object
      additionalProperties: { type: string }

    Scopes:
      type: array
      maxItems: 256
      items: { type: string }

    Constraint:
      description: >-
        `key` and one bound: `max`, `min`, `one_of`, `not_one_of`, `prefix`, `rank` (with `order`),
        `email_domain`, `max_lifetime` or `max_subtree`. With `scope` it binds only the actions that overlap that scope.
        With `at`, a JSON Pointer in which `*` is each member of a list, it reads those values and not the key's.
      type: object
      required: [key]
      additionalProperties: true
      properties:
        key: { type: string }
      examples:
        - { key: max_rows, max: 2000, scope: crm.read }
        - { key: to, email_domain: [acme.example], at: /to/*, scope: mail.send }
        - { key: egress, rank: internal, order: [none, internal, any] }

    Constraints:
      type: array
      maxItems: 64
      items: { $ref: "#/components/schemas/Constraint" }

    Grant:
      type: object
      required: [scopes]
      additionalProperties: false
      properties:
        scopes: { $ref: "#/components/schemas/Scopes" }
        constraints: { $ref: "#/components/schemas/Constraints" }

    Narrow:
      description: A further limit. Without `scopes` it narrows no scope. It takes no budget.
      type: object
      additionalProperties: false
      properties:
        scopes: { $ref: "#/components/schemas/Scopes" }
        constraints: { $ref: "#/components/schemas/Constraints" }

    Action:
      type: object
      required: [scope]
      additionalProperties: false
      properties:
        scope:
          description: one operation, such as crm.read or fs:read, with no space, quote, backslash or *
          type: string
          pattern: '^[!#-)+-\[\]-~]+$'
        resource:
          description: A path or pattern for `fs:<action>`, a URL or host for `net:<action>`. At most 4 KiB.
          type: string
          maxLength: 4096
        as:
          description: >-
            How a file resource is read. A `path` is one literal name, and what is beneath it; an `entry` is that name
            alone; a `pattern` is a glob. Without it, `*` makes a pattern in `fs:read` and is unresolvable elsewhere.
            A host is an `address` if it must be granted itself or by a zone, and not by `*`, as a private one must.
          enum: [path, entry, pattern, address]
        args:
          description: The values that constraints read.
          type: object
          additionalProperties: true
        omitted:
          description: The names of arguments that the tool gets and `args` leaves out. A constraint on one denies.
          type: array
          maxItems: 256
          items: { type: string }
        same_call:
          description: >-
            It is part of the same tool call as the action before it, and has no `args` or `omitted` of its own. A call
            counts once toward `max_calls`, and debits each argument once.
          type: boolean
        resolved:
          description: From an enforcer only. Every absolute, normal path that a file resource stands for.
          type: array
          minItems: 1
          items: { type: string }
      if: { properties: { scope: { pattern: "^(fs|net):[^:]+$" } } }
      then: { required: [resource] }
      else: { properties: { resource: { description: "only fs:<action> and net:<action> take one", not: {} } } }
      dependentSchemas:
        resolved: { properties: { scope: { description: "fs:<action>, as the action has resolved", pattern: "^fs:[^:]+$" } } }
        as:
          if: { properties: { as: { const: address } } }
          then: { properties: { scope: { description: "net:<action>, as the action has as: address", pattern: "^net:[^:]+$" } } }
          else: { properties: { scope: { description: "fs:<action>, as the action has as", pattern: "^fs:[^:]+$" } } }

    Task:
      type: object
      required: [actions]
      additionalProperties: false
      properties:
        id: { description: For the log., type: string }
        context: { $ref: "#/components/schemas/Context" }
        actions:
          type: array
          maxItems: 256
          items: { $ref: "#/components/schemas/Action" }

    Proof:
      description: An RFC 9449 DPoP JWT, with the method and URL of the request that carried it.
      type: object
      required: [jwt, method, url]
      additionalProperties: false
      properties:
        jwt: { type: string }
        method: { type: string }
        url: { type: string }

    Card:
      description: An Agent Card, exactly as served. At most 4 signatures.
      type: object
      additionalProperties: true
      if: { required: [signatures], properties: { signatures: { type: array } } }
      then: { properties: { signatures: { maxItems: 4 } } }

    Target:
      description: Where a `send` goes. Other phases ignore it.
      type: object
      additionalProperties: false
      properties:
        card: { $ref: "#/components/schemas/Card" }
        url: { type: string }
        certificates:
          description: PEM, leaf first, from the connection that will carry the task.
          type: array
          maxItems: 8
          items: { type: string }
        attestation: { description: The endpoint's `Agent-Identity` response header., type: string }

    Caller:
      description: >-
        In `receive`, says that the chain came from a caller on the network, who gets none of an enforcer's privileges.
        An allow lets that caller reach the tasks of the chain's principal: see `/v1/calls`.
      type: object
      additionalProperties: false
      properties:
        user: { description: Who the receiver's own authentication says the caller is., type: string }
        login: { description: The receiver itself got this root from `/v1/token` for the caller's token; `user` is its principal., type: boolean }
        webhook: { description: The receiver added the last action; it is the message's push notification., type: boolean }

    UsableRequest:
      type: object
      required: [chain, audience, scopes]
      additionalProperties: false
      properties:
        chain: { $ref: "#/components/schemas/Chain" }
        audience: { description: As in `act`., type: string }
        context: { $ref: "#/components/schemas/Context" }
        narrow: { $ref: "#/components/schemas/Narrow" }
        scopes:
          description: As actions have them, such as crm.read or fs:read.
          type: array
          minItems: 1
          maxItems: 4096
          items: { description: one operation, type: string, pattern: '^[!#-)+-\[\]-~]+$' }
        addresses:
          description: "Hosts to ask about, each as a `net:egress` action with `as: address`."
          type: array
          maxItems: 256
          items: { type: string, maxLength: 255 }

    UsableScopes:
      type: object
      required: [usable, reasons]
      additionalProperties: false
      properties:
        usable: { description: "Those that are held, on some resource if they take one.", type: array, items: { type: string } }
        addresses: { description: "Those that are granted, if any were asked about.", type: array, items: { type: string } }
        fault: { $ref: "#/components/schemas/Fault" }
        reasons:
          description: What would refuse every `act`. Bounds, budgets and site rules are not asked.
          type: array
          items: { $ref: "#/components/schemas/Reason" }

    CallRequest:
      description: A call about tasks that carries no chain, such as A2A's GetTask. It needs `proof` or `user`.
      type: object
      required: [audience]
      additionalProperties: false
      properties:
        audience: { description: The agent that is called., type: string }
        proof: { $ref: "#/components/schemas/Proof" }
        user: { description: Who the receiver's own authentication says the caller is., type: string }
        principal: { description: Whom the call is made for. Without it the call is the caller's own., type: string }

    CallDecision:
      type: object
      required: [allow, reasons, principals, unassigned]
      additionalProperties: false
      properties:
        allow: { type: boolean }
        reasons: { type: array, items: { $ref: "#/components/schemas/Reason" } }
        principals:
          description: The principals whose tasks from this caller the call may touch, most recent first.
          type: array
          items: { type: string }
        unassigned: { description: It may also touch this caller's tasks that were stored with no principal., type: boolean }

    DecideRequest:
      type: object
      required: [phase, chain, audience, task]
      additionalProperties: false
      properties:
        phase: { $ref: "#/components/schemas/Phase" }
        chain: { $ref: "#/components/schemas/Chain" }
        audience: { description: The agent or service that the last token must be addressed to., type: string }
        task: { $ref: "#/components/schemas/Task" }
        narrow: { $ref: "#/components/schemas/Narrow" }
        proof: { $ref: "#/components/schemas/Proof" }
        target: { $ref: "#/components/schemas/Target" }
        caller: { $ref: "#/components/schemas/Caller" }
      dependentSchemas:
        caller: { properties: { phase: { description: "receive, as the request has caller", type: string, pattern: "^receive$" } } }
      if: { required: [phase], properties: { phase: { const: act } } }
      then: { properties: { task: { properties: { actions: { minItems: 1 } } } } }
      examples:
        - phase: act
          chain: ["<root>", "<child>"]
          audience: spiffe://acme.example/executor
          task:
            context: { tenant: acme }
            actions:
              - { scope: "fs:read", resource: "/data/reports/${tenant}/*.csv" }
              - { scope: crm.read, args: { rows: 1800 } }
          narrow: { constraints: [{ key: max_rows, max: 2000 }] }

    Gate:
      enum: [verification, intersection, holder, depth, attenuation, freshness, context, scope, endpoint, site]

    GateStatus:
      enum: [pass, fail, waived, not_checked]

    Fault:
      enum: [AttestationInvalid, DelegationUnprovable, DelegationRefused, DelegationAuthorityError]

    Profile:
      enum: [intersect-v1, adc-04, adc-01]

    Reason:
      type: object
      required: [code, gate, message]
      additionalProperties: false
      properties:
        code: { type: string }
        gate: { $ref: "#/components/schemas/Gate" }
        hop: { description: An index into `chain`., type: integer }
        action: { description: An index into `task.actions`., type: integer }
        message: { type: string }

    Effective:
      description: The intersection of every grant and every `narrow`.
      type: object
      required: [scopes, constraints, expires_at]
      additionalProperties: false
      properties:
        scopes: { type: array, items: { type: string } }
        constraints: { type: array, items: { $ref: "#/components/schemas/Constraint" } }
        expires_at: { type: number }

    Budget:
      type: object
      required: [hop, key, type, remaining]
      additionalProperties: false
      properties:
        hop: { type: integer }
        key: { type: string }
        type: { type: string }
        scope: { description: The constraint's own., type: string }
        remaining: { description: What is left once this decision has taken effect., type: number }

    Limit:
      description: A total that a site rule keeps.
      type: object
      required: [code, per, remaining]
      additionalProperties: false
      properties:
        code: { type: string }
        per: { description: "`hour`, `day` or `month`, in UTC.", type: string }
        remaining: { description: What is left once this decision has taken effect., type: number }

    TokenExchange:
      type: object
      required: [grant_type, subject_token, subject_token_type, audience, dpop_jkt]
      properties:
        grant_type: { const: "urn:ietf:params:oauth:grant-type:token-exchange" }
        subject_token: { type: string }
        subject_token_type: { description: "`urn:ietf:params:oauth:token-type:` and `id_token`, `access_token` or `jwt`.", type: string }
        audience: { description: "The agent, which the client must act for.", type: string }
        dpop_jkt: { description: The thumbprint of its key., type: string }
        scope: { description: "Less than the grant's scopes, with spaces between.", type: string }

    IssuedRoot:
      type: object
      required: [access_token, issued_token_type, token_type, expires_in, scope]
      additionalProperties: false
      properties:
        access_token: { description: The root., type: string }
        issued_token_type: { type: string }
        token_type: { type: string }
        expires_in: { type: integer }
        scope: { type: string }

    ApprovalRule:
      description: A site rule that wants a person to agree.
      type: object
      required: [code, message]
      additionalProperties: false
      properties:
        code: { type: string }
        message: { type: string }

    ApprovalAnswer:
      type: object
      required: [approve]
      additionalProperties: false
      properties:
        approve: { type: boolean }
        note: { type: string, maxLength: 2000 }

    Approval:
      type: object
      required: [id, status, created_at, expires_at, asked_by, phase, principal, holder, agents, actions, resolved, rules, masked]
      additionalProperties: false
      properties:
        id: { type: string }
        status: { enum: [pending, approved, rejected, used, expired] }
        created_at: { type: number }
        expires_at: { type: number }
        asked_by: { description: The clients that have asked for it., type: array, items: { type: string } }
        answered_by: { type: string }
        note: { type: string }
        phase: { $ref: "#/components/schemas/Phase" }
        principal: { type: string }
        holder: { type: string }
        agents: { description: "Each token's holder, root first.", type: array, items: { type: string } }
        context: { $ref: "#/components/schemas/Context" }
        target: { description: Where a `send` goes., type: string }
        grant: { $ref: "#/components/schemas/Grant" }
        actions: { type: array, items: { $ref: "#/components/schemas/Action" } }
        resolved: { description: What each action would open., type: array, items: { type: array, items: { type: string } } }
        rules: { type: array, items: { $ref: "#/components/schemas/ApprovalRule" } }
        masked: { description: "Some value is a credential, and is shown as `[masked]`.", type: boolean }

    Warning:
      type: object
      required: [code, message]
      additionalProperties: false
      properties:
        code: { description: "The rule's own, or `policy_error` if a rule that warns failed.", type: string }
        message: { type: string }
        hop: { type: integer }
        action: { type: integer }

    Waiver:
      type: object
      required: [code, reason, expires_at]
      additionalProperties: false
      properties:
        code: { type: string }
        reason: { type: string }
        expires_at: { type: number }

    DecisionMembers:
      type: object
      required: [decision_id, allow, reasons, gates, policy]
      properties:
        decision_id: { type: string }
        allow: { type: boolean }
        fault: { $ref: "#/components/schemas/Fault" }
        profile: { $ref: "#/components/schemas/Profile" }
        reasons: { type: array, maxItems: 50, items: { $ref: "#/components/schemas/Reason" } }
        gates:
          description: All ten gates. What was not checked is never shown as passing.
          type: object
          minProperties: 10
          propertyNames: { $ref: "#/components/schemas/Gate" }
          additionalProperties: { $ref: "#/components/schemas/GateStatus" }
        effective: { $ref: "#/components/schemas/Effective" }
        resolved:
          description: On an allow, for each action, the paths or hosts to open.
          type: array
          items: { type: array, items: { type: string } }
        budgets: { type: array, items: { $ref: "#/components/schemas/Budget" } }
        limits: { type: array, items: { $ref: "#/components/schemas/Limit" } }
        needs_approval: { type: array, items: { $ref: "#/components/schemas/ApprovalRule" } }
        approval:
          description: The approval that is awaited, or the one that this allow used up.
          type: object
          required: [id]
          additionalProperties: false
          properties:
            id: { type: string }
            expires_at: { type: number }
        enforced:
          description: Given for a denial of a client that is being tried out, whose guards then go ahead.
          const: false
        repeated: { description: "The request came before under this Idempotency-Key, and spent something then.", type: boolean }
        marks: { description: The marks that this decision added to its root., type: array, items: { type: string } }
        waived:
          description: The endpoint checks that an exception waived.
          type: array
          items: { $ref: "#/components/schemas/Waiver" }
        warnings:
          description: What site rules would refuse if they were enforced. It changes no outcome.
          type: array
          items: { $ref: "#/components/schemas/Warning" }
        policy: { description: The revision of the policy that decided., type: string }

    Decision:
      allOf: [{ $ref: "#/components/schemas/DecisionMembers" }]
      unevaluatedProperties: false
      examples:
        - decision_id: 0-000001-9f3ac2d1-00001a40
          allow: false
          fault: DelegationRefused
          profile: intersect-v1
          reasons:
            - code: scope_not_granted
              gate: scope
              action: 0
              message: "/data/reports/latest resolves to /data/secrets/key, outside the grant; the task may use: fs:read:/data/reports"
          gates:
            { verification: pass, intersection: pass, holder: pass, depth: pass, attenuation: pass,
              freshness: pass, context: pass, scope: fail, endpoint: not_checked, site: not_checked }
          effective: { scopes: ["fs:read:/data/reports"], constraints: [], expires_at: 1800000000 }
          policy: 3f1c9a7e52b04d86

    LoggedDecision:
      description: A record of the decision log. The answer's members are at the top.
      allOf:
        - $ref: "#/components/schemas/DecisionMembers"
        - type: object
          required: [time, client, phase, audience, task, chain]
          properties:
            time: { description: Unix seconds., type: number }
            client: { type: string }
            phase: { $ref: "#/components/schemas/Phase" }
            audience: { type: string }
            task: { $ref: "#/components/schemas/Task" }
            narrow: { $ref: "#/components/schemas/Narrow" }
            caller: { $ref: "#/components/schemas/Caller" }
            principal: { description: Absent if the chain did not verify., type: string }
            agents: { description: Each token's holder., type: array, items: { type: string } }
            chain: { description: The hash of each token's signing input., type: array, items: { type: string } }
            root: { description: "The first of `chain`, which all the decisions of one request share.", type: string }
            trace_id: { description: From the request's `traceparent`., type: string }
            target_url: { description: Where a `send` was to go., type: string }
            cut:
              description: The members that were left out to keep the record within 64 KiB, each with its size and digest.
              type: object
              additionalProperties: { type: string }

    Hop:
      type: object
      required: [iss, client_id, jti, signed_by, scopes, constraints, ctx, iat, exp]
      additionalProperties: false
      properties:
        logged_in_at: { description: "For a root from a login, when the person's token was issued.", type: number }
        iss: { type: string }
        client_id: { description: The holder., type: string }
        jti: { type: string }
        key: { description: The thumbprint of the key that it is bound to., type: string }
        signed_by: { enum: [issuer, holder] }
        scopes: { $ref: "#/components/schemas/Scopes" }
        constraints: { $ref: "#/components/schemas/Constraints" }
        ctx: { $ref: "#/components/schemas/Context" }
        iat: { type: number }
        exp: { type: number }

    ExplainedDecision:
      allOf:
        - $ref: "#/components/schemas/LoggedDecision"
        - type: object
          required: [hops]
          properties:
            hops:
              description: Each token's grant as signed. Empty if the chain did not verify.
              type: array
              items: { $ref: "#/components/schemas/Hop" }

    Jwk:
      type: object
      required: [kty]
      additionalProperties: true
      properties:
        kty: { type: string }

    PrepareRequest:
      type: object
      required: [chain, signer, to, grant, ttl_s]
      additionalProperties: false
      properties:
        chain: { $ref: "#/components/schemas/Chain" }
        signer:
          description: "`jwk` for a holder's public key, or `kid` for one of the issuer's."
          type: object
          required: [alg]
          additionalProperties: false
          properties:
            alg: { type: string }
            jwk: { $ref: "#/components/schemas/Jwk" }
            kid: { type: string }
        to:
          type: object
          required: [id, jwk]
          additionalProperties: false
          properties:
            id: { type: string, minLength: 1 }
            jwk: { $ref: "#/components/schemas/Jwk" }
            card: { $ref: "#/components/schemas/Card" }
        grant: { $ref: "#/components/schemas/Grant" }
        ttl_s: { type: integer, minimum: 1 }
        ctx: { $ref: "#/components/schemas/Context" }
        iss: { description: For a root., type: string }
        sub: { description: For a root., type: string }
        del_max_depth: { description: Required for a root., type: integer, minimum: 1 }
      if: { required: [chain], properties: { chain: { maxItems: 0 } } }
      then: { required: [iss, sub, del_max_depth], properties: { signer: { required: [kid] } } }
      examples:
        - chain: ["<root>"]
          signer: { alg: Ed25519, jwk: { kty: OKP, crv: Ed25519, x: "<the sender's>" } }
          to: { id: "spiffe://acme.example/executor", jwk: { kty: OKP, crv: Ed25519, x: "<the receiver's>" } }
          grant: { scopes: [crm.read] }
          ttl_s: 300

    RevocationMembers:
      type: object
      properties:
        issuer: { description: A token's `iss`; with a trailing `*` a prefix., type: string, minLength: 1, maxLength: 2048 }
        grantee: { description: A token's holder; with a trailing `*` a prefix., type: string, minLength: 1, maxLength: 2048 }
        principal: { description: A token's `sub`; with a trailing `*` a prefix., type: string, minLength: 1, maxLength: 2048 }
        jti: { description: Needs `issuer`., type: string, minLength: 1, maxLength: 2048 }
        key:
          description: the RFC 7638 thumbprint of a key that signed a token or that it is bound to
          type: string
          pattern: "^[A-Za-z0-9_-]{43}$"
        scope: { description: Only tokens with a scope that may overlap this., type: string, maxLength: 4096 }
        reason: { type: string, maxLength: 2048 }
        allow_reissue: { description: Spare the tokens issued from now on., type: boolean }

    RevocationRequest:
      description: Hits a token when every member given matches. Name at least one of issuer, grantee, principal and key.
      allOf:
        - $ref: "#/components/schemas/RevocationMembers"
        - type: object
          properties:
            exact: { description: "Take each name as it is, though it looks like a slip for another.", type: boolean }
      unevaluatedProperties: false
      dependentRequired: { jti: [issuer] }
      if: { properties: { issuer: false, grantee: false, principal: false, jti: false, key: false } }
      then: { description: "name an issuer, grantee, principal, jti or key", not: {} }
      examples:
        - { issuer: "spiffe://acme.example/planner", grantee: "spiffe://acme.example/executor", allow_reissue: true }

    Revocation:
      allOf:
        - $ref: "#/components/schemas/RevocationMembers"
        - type: object
          required: [id, epoch, client]
          properties:
            id: { type: string }
            epoch: { description: "When it was made, in whole Unix seconds.", type: integer }
            client: { description: Who made it., type: string }
      unevaluatedProperties: false

    Overview:
      type: object
      required: [step_s, buckets, top, agents, pending_approvals]
      additionalProperties: false
      properties:
        step_s: { description: The length of a bucket., type: integer }
        buckets:
          description: Oldest first, with no gaps, and 60 at most. The last is still filling. `deny` includes `observed`.
          type: array
          items:
            type: object
            required: [time, allow, deny, observed]
            additionalProperties: false
            properties: { time: { type: number }, allow: { type: integer }, deny: { type: integer }, observed: { type: integer } }
        top:
          type: object
          required: [reasons, rules, warnings, observed, agents, denied_agents, principals]
          additionalProperties: false
          properties:
            reasons: { description: "Of denials, as gate/code.", $ref: "#/components/schemas/Counts" }
            rules: { description: "Those of `reasons` that are site rules'.", $ref: "#/components/schemas/Counts" }
            warnings: { description: By code., $ref: "#/components/schemas/Counts" }
            observed: { description: The reasons of denials that were not enforced., $ref: "#/components/schemas/Counts" }
            agents: { description: "Of all decisions, by the last token's holder.", $ref: "#/components/schemas/Counts" }
            denied_agents: { description: The same of denials., $ref: "#/components/schemas/Counts" }
            principals: { $ref: "#/components/schemas/Counts" }
        agents: { description: The agents that the configuration names., type: array, items: { type: string } }
        pending_approvals: { type: integer }

    Counts:
      description: The 100 most frequent, most frequent first.
      type: array
      items:
        type: object
        required: [name, count]
        additionalProperties: false
        properties: { name: { type: string }, count: { type: integer } }

    Rejection:
      description: Present while the files on disk are rejected.
      type: object
      required: [at, message]
      additionalProperties: false
      properties:
        at: { type: number }
        message: { type: string }

    PolicyStatus:
      description: Of the replica that answers.
      type: object
      required: [revision, loaded_at, site_files, replaced]
      additionalProperties: false
      properties:
        configuration:
          type: object
          required: [digest, loaded_at]
          additionalProperties: false
          properties:
            digest: { type: string }
            loaded_at: { type: number }
            error: { $ref: "#/components/schemas/Rejection" }
        revision: { type: string }
        loaded_at: { type: number }
        site_files: { type: array, items: { type: string } }
        replaced: { description: Built-in files that the policy directory replaces., type: array, items: { type: string } }
        error: { $ref: "#/components/schemas/Rejection" }

    Problem:
      description: RFC 9457.
      type: object
      required: [type, title, status, detail, allow]
      additionalProperties: false
      properties:
        type: { type: string }
        title: { type: string }
        status: { type: integer }
        detail: { type: string }
        allow: { const: false }
      examples:
        - { type: "about:blank", title: Bad Request, status: 400, detail: "narow is not a known member; did you mean narrow?", allow: false }
