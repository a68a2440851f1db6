# METADATA
# description: |
#   The invariant: effective authority is the intersection of every signed grant. Each hop meets its own grant with
#   what it inherits. Nothing else, and no Agent Card, can add to the result.
package hopgate.intersection.authority

import data.hopgate.lib.constraints
import data.hopgate.lib.scopes

# METADATA
# description: What the chain grants up to and including this hop. The next hop inherits it.
through_hop := {
	"scopes": token.scopes,
	"constraints": token.constraints,
	"expires_at": token.exp,
	"max_depth": token.del_max_depth,
	"root_mins": [constraint | some constraint in token.constraints; constraint.type == "min"],
} if {
	input.hop.index == 0
	token := input.hop.token
} else := {
	"scopes": scopes.meet(above.scopes, token.scopes),
	"constraints": constraints.meet(above.constraints, token.constraints),
	"expires_at": min([above.expires_at, token.exp]),
	"max_depth": min([above.max_depth, object.get(token, "del_max_depth", above.max_depth)]),
	"root_mins": above.root_mins,
} if {
	token := input.hop.token
	above := input.hop.inherited
}

# METADATA
# description: What is left for this request after the client's `narrow` and the request's own.
effective := _narrowed(_narrowed(input.chain.authority, input.narrow.client), input.narrow.request)

_narrowed(grant, narrow) := grant if {
	narrow == null
} else := {
	"scopes": scopes.meet(grant.scopes, object.get(narrow, "scopes", grant.scopes)),
	"constraints": constraints.meet(grant.constraints, narrow.constraints),
}
