# METADATA
# description: A child grants nothing that its parent lacks, and a root nothing that its issuer may not.
package hopgate.attenuation

import data.hopgate.attenuation.issuer
import data.hopgate.intersection.authority
import data.hopgate.lib.constraints
import data.hopgate.lib.report
import data.hopgate.lib.scopes

verdict := issuer.verdict if {
	input.hop.index == 0
} else := "pass" if {
	_scopes_kept
	_bounds_kept
	_depth_kept
	_expiry_kept
} else := reasons

# METADATA
# description: What one grant has beyond another, apart from any chain.
excess := {
	"scopes": scopes.uncovered(scopes.index(input.limit.scopes), input.grant.scopes),
	"bounds_kept": _limit_kept,
}

default _limit_kept := false

_limit_kept if constraints.implies_all(input.grant.constraints, input.limit.constraints)

# While no hop has widened, the parent's grant is what this hop inherits, and the input does not repeat it.
_parent := object.get(input.hop, "parent", input.hop.inherited)

_parent_scopes := scopes.index(_parent.scopes)

# The intersection leaves a grant as it is only if the grants above cover it, so the usual hop is not compared twice.
_scopes_kept if {
	not input.hop.parent
	authority.through_hop.scopes == input.hop.token.scopes
} else if {
	scopes.covers_all(_parent_scopes, input.hop.token.scopes)
}

_bounds_kept if {
	not input.hop.parent
	authority.through_hop.constraints == input.hop.token.constraints
} else if {
	constraints.implies_all(input.hop.token.constraints, _parent.constraints)
}

_depth_kept if object.get(input.hop.token, "del_max_depth", 0) <= input.hop.inherited.max_depth

_expiry_kept if input.hop.token.exp <= _parent.expires_at

_remedy(bound) := "keep every member, and add only members of their types" if {
	bound.type == "not_one_of"
} else := "keep that bound or tighten it, with the same scope and at" if {
	bound.target
} else := "keep that bound or tighten it"

reasons contains report.at_hop(input.hop.index, "not_narrower", text, [scope]) if {
	some scope in report.first(scopes.uncovered(_parent_scopes, input.hop.token.scopes))
	text := "The token grants %s, which its parent does not; remove it from the child's grant"
}

reasons contains report.at_hop(input.hop.index, "not_narrower", text, [bound.key, bound.type, bound.bound]) if {
	some bound in _parent.constraints
	not constraints.implied(input.hop.token.constraints, bound)
	text := concat("", ["The token drops or loosens its parent's bound on %s (%s %s); ", _remedy(bound)])
}

reasons contains report.at_hop(input.hop.index, "not_narrower", text, [input.hop.inherited.max_depth]) if {
	not _depth_kept
	text := "The token raises del_max_depth above %s; lower it or leave it out"
}

reasons contains report.at_hop(input.hop.index, "expired", text, [_parent.expires_at]) if {
	not _expiry_kept
	text := "The token outlives its parent; set its exp to %s or earlier"
}
