# METADATA
# description: A chain is no longer than any of its tokens allows, and only a holder that may delegate has children.
package hopgate.depth

import data.hopgate.intersection.authority
import data.hopgate.lib.report

verdict := "pass" if {
	_in_sequence
	_within_bound
	_delegation_permitted
} else := reasons

_in_sequence if input.hop.token.del_depth == input.hop.index

_within_bound if input.hop.index < authority.through_hop.max_depth

_delegation_permitted if {
	input.hop.index == 0
} else if {
	object.get(input.hop, "parent", input.hop.inherited).scopes["task:delegate"]
} else if {
	input.hop.implies_delegation == true
}

reasons contains report.at_hop(input.hop.index, "depth_invalid", text, values) if {
	not _in_sequence
	values := [input.hop.token.del_depth, input.hop.index]
	text := "The token has del_depth %s at position %s; mint it as the child of the token before it"
}

reasons contains report.at_hop(input.hop.index, "depth_invalid", text, [authority.through_hop.max_depth]) if {
	not _within_bound
	text := "The chain is longer than its del_max_depth of %s; use fewer hops, or ask the issuer for a deeper root"
}

reasons contains report.at_hop(input.hop.index, "delegation_not_permitted", text, []) if {
	not _delegation_permitted
	text := "The parent token does not grant task:delegate; add it to the parent's grant to let its holder delegate"
}
