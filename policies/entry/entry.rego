# METADATA
# description: |
#   What the service asks. A gate's verdict is "pass", "not_checked", {"waived": [...]} or its reasons.
#   If one verdict is undefined, so is the whole result, and the service denies.
package hopgate.entry

import data.hopgate.approvals
import data.hopgate.attenuation
import data.hopgate.context
import data.hopgate.depth
import data.hopgate.endpoint
import data.hopgate.freshness
import data.hopgate.holder
import data.hopgate.holder.listed
import data.hopgate.intersection.authority
import data.hopgate.intersection.card
import data.hopgate.intersection.derivation
import data.hopgate.lib.names
import data.hopgate.limits
import data.hopgate.scope
import data.hopgate.scope.budgets
import data.hopgate.scope.coverage
import data.hopgate.scope.decisive
import data.settings

# METADATA
# description: |
#   Asked once for each token, root first. It depends on signed bytes alone, so the service caches it. Most hops pass
#   and only narrow, and then the service has most of the answer in the token.
# entrypoint: true
hop := {"as_signed": {"max_depth": through.max_depth, "root_mins": through.root_mins}} if {
	derivation.verdict == "pass"
	depth.verdict == "pass"
	attenuation.verdict == "pass"
	through := authority.through_hop
	token := input.hop.token
	through.scopes == token.scopes
	through.constraints == token.constraints
	through.expires_at == token.exp
} else := {
	"intersection": derivation.verdict,
	"depth": depth.verdict,
	"attenuation": attenuation.verdict,
	"authority": authority.through_hop,
}

# METADATA
# description: Asked for every request, and never cached.
# entrypoint: true
request := {
	"intersection": card.verdict,
	"holder": holder.verdict,
	"freshness": freshness.verdict,
	"context": context.verdict,
	"scope": scope.verdict,
	"endpoint": endpoint.verdict,
	"narrowed": narrowed,
}

# METADATA
# description: Asked before `request` when the chain carries a budget.
# entrypoint: true
charges := budgets.charges

# METADATA
# description: Asked after `request` when it draws on a site rule's limit.
# entrypoint: true
within_limits := limits.verdict

# METADATA
# description: Asked last, when a site rule's `needs_approval` is all that stands in the way.
# entrypoint: true
approved := approvals.verdict

# METADATA
# description: Asked of the patterns in the configuration that no gate reads, such as `approves_for`.
# entrypoint: true
default matches_any := false

matches_any if names.matches_any(input.patterns, input.name)

# METADATA
# description: Asked before a request's first directory is read, with each resource as it was named.
# entrypoint: true
walkable := coverage.walkable

# METADATA
# description: Asked after a walk that found very many paths, with a slice of them at a time.
# entrypoint: true
decisive_paths := decisive.positions

# METADATA
# description: Asked for a list of tools, with actions that have no resources.
# entrypoint: true
usable := coverage.usable

# METADATA
# description: Asked by `hopgate verify --audience`.
# entrypoint: true
audience := context.audience_verdict

# METADATA
# description: Asked by `hopgate verify`.
# entrypoint: true
listed_agents := listed.verdict

# METADATA
# description: Asked for a call that has no chain, about the chain that its caller last sent.
# entrypoint: true
still_fresh := freshness.verdict

# METADATA
# description: Asked when a client that is no admin revokes in an issuer's name.
# entrypoint: true
default acts_for := false

acts_for if names.matches_any(settings.clients[input.client].acts_for, input.name)

# METADATA
# description: Asked by the SDK before it signs a child.
# entrypoint: true
pins := context.pins_verdict

# METADATA
# description: Asked by the SDK before it hands on a child that the sender's own narrowing should bind.
# entrypoint: true
excess := attenuation.excess

# METADATA
# description: |
#   Also asked by itself, for the site rules that say which limits a request draws on. Without a `narrow` the service
#   already has the answer, from the last hop.
# entrypoint: true
narrowed := null if {
	input.narrow.client == null
	input.narrow.request == null
} else := authority.effective
