# METADATA
# description: Whose Agent Card this is. Only what a trusted signature covers is read, unless there is none.
package hopgate.endpoint.card

import data.hopgate.lib.names

# A certificate vouches only for the principals of the federations that it chains to.
trusted := [candidate |
	some candidate in input.target.card.signatures
	is_string(candidate.key)
	is_object(candidate.covered)
	_vouched(candidate)
]

_vouched(candidate) if {
	candidate.federated == null
} else if {
	names.matches_any(candidate.federated, candidate.signer)
}

# A card may carry several signatures, such as its unit's and its parent company's. The holder's own counts.
signature := array.concat([own | some own in trusted; own.signer == input.chain.holder.id], trusted)[0]

covered := signature.covered if {
	signature
} else := input.target.card.served

# An unsigned card passes only under an exception, and an exception is for the holder.
principal := covered.principal if {
	covered.principal != null
} else := signature.signer if {
	signature
} else := input.chain.holder.id
