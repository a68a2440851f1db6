# METADATA
# description: The chain is used where, and for what, it was granted.
package hopgate.context

import data.hopgate.lib.report

verdict := "pass" if {
	_addressed
	every pin in input.chain.pins {
		every name, value in pin.ctx {
			_holds(name, value)
		}
	}
} else := reasons

# Offline there is no task, so only the audience can be checked.
audience_verdict := "pass" if {
	_addressed
} else := _audience_reasons

# METADATA
# description: With no task there is no context, but a token that pins a name anew can never be used.
pins_verdict := "pass" if {
	count(_repinned) == 0
} else := _repinned

_repinned contains report.at_hop(later.hop, "context_drift", text, [name, value]) if {
	some earlier in input.chain.pins
	some later in input.chain.pins
	earlier.hop < later.hop
	some name, value in earlier.ctx
	later.ctx[name] != value
	text := "The chain already pins %s to \"%s\"; keep that value"
}

_addressed if input.audience in input.chain.aud

_addressed if {
	input.chain.bearer == true
	input.chain.aud == null
}

_holds(name, value) if input.context[name] == value

_audience_reasons contains report.at_hop(input.chain.length - 1, "audience_mismatch", text, values) if {
	not _addressed
	text := "The token is addressed to %s, not to %s; give the agent that it is addressed to as the audience"
	values := [concat(", ", input.chain.aud), input.audience]
}

reasons contains reason if some reason in _audience_reasons

reasons contains report.at_hop(hop, "context_drift", text, [name, value, name]) if {
	some [hop, name, value] in report.first([[pin.hop, pinned, expected] |
		some pin in input.chain.pins
		some pinned, expected in pin.ctx
		not _holds(pinned, expected)
	])
	text := "The token pins %s to \"%s\"; task.context.%s must have that value"
}
