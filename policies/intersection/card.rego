# METADATA
# description: The receiver's Agent Card must be the one that the token pins. It can veto a grant and never adds to it.
package hopgate.intersection.card

import data.hopgate.intersection.authority
import data.hopgate.lib.report
import data.hopgate.lib.scopes

verdict := "pass" if {
	input.target == null
} else := "pass" if {
	_pinned
	count(_unhonoured) == 0
} else := reasons

# The draft's own profiles pin no card.
_pinned if input.chain.pins_card == false

_pinned if input.target.card.digest == input.chain.holder.card_digest

_unhonoured := missing if {
	is_array(input.target.card.advertised)
	needed := object.remove(authority.effective.scopes, ["task:delegate"])
	missing := [scope |
		some advertised in input.target.card.advertised
		some scope in scopes.uncovered(scopes.index(advertised), needed)
	]
}

reasons contains report.at_hop(input.chain.length - 1, "card_changed", text, []) if {
	not _pinned
	text := "The receiver's Agent Card is not the one that the token pins; fetch the card and delegate again"
}

reasons contains report.at_hop(input.chain.length - 1, "card_cannot_honor", text, [scope]) if {
	some scope in report.first(_unhonoured)
	text := "The receiver's Agent Card does not advertise %s; leave it out of the grant, or choose another agent"
}
