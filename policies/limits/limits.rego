# METADATA
# description: |
#   The totals that site rules keep with `limit`. The service sums each in decimal, and gives what would be left.
#   These reasons are the site gate's, under each rule's own code.
package hopgate.limits

import data.hopgate.lib.report

verdict := "pass" if {
	every limit in input.limits {
		_fits(limit)
		every entry in limit.amounts {
			_is_countable(entry.amount)
		}
	}
} else := reasons

_fits(limit) if substring(limit.after, 0, 1) != "-"

# Before `act` an amount need not be known yet.
_is_countable(amount) if {
	is_number(amount)
	amount >= 0
} else if {
	input.phase in {"send", "receive"}
}

reasons contains _past(limit) if {
	some limit in report.first([overdrawn | some overdrawn in input.limits; not _fits(overdrawn)])
}

reasons contains object.union(report.reason(code, text, values), object.filter(entry, ["action"])) if {
	some [code, entry] in report.first([[limit.code, uncountable] |
		some limit in input.limits
		some uncountable in limit.amounts
		not _is_countable(uncountable.amount)
	])
	text := "The amount for %s is %s; give a number that is not negative"
	values := [code, json.marshal(entry.amount)]
}

_past(limit) := {"code": limit.code, "message": limit.message} if {
	is_string(limit.message)
} else := report.reason(limit.code, text, [limit.asked, limit.code, limit.before, limit.per]) if {
	text := "The task needs %s of %s, which has %s left this %s; ask for less, or wait"
}
