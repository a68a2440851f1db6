# METADATA
# description: Each intersect-v1 token signs how its grant was derived. Without that, the intersection cannot be proved.
package hopgate.intersection.derivation

import data.hopgate.lib.report

verdict := "pass" if {
	_algorithm_supported
	_card_pinned
	_transcript_matches
} else := "pass" if {
	input.hop.signs_derivation == false
} else := reasons

_algorithm_supported if input.hop.token.res_alg == "intersect-v1"

_card_pinned if {
	is_string(input.hop.token.card_digest)
	input.hop.token.card_digest != ""
}

_transcript_matches if input.hop.token.res_hash == input.hop.token.transcript_hash

reasons contains report.at_hop(input.hop.index, "algorithm_unsupported", text, []) if {
	not _algorithm_supported
	text := "The token's res_alg is not \"intersect-v1\"; mint it with hopgate, or set the issuer's profile"
}

reasons contains report.at_hop(input.hop.index, "card_digest_missing", text, []) if {
	not _card_pinned
	text := "The token has no card_digest; pin the holder's Agent Card, or {} if it has none"
}

reasons contains report.at_hop(input.hop.index, "transcript_mismatch", text, []) if {
	_algorithm_supported
	_card_pinned
	not _transcript_matches
	text := "The token's res_hash is not the hash of the grants and cards from the root through it; mint it again"
}
