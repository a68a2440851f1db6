# METADATA
# description: Before a task leaves for another party, its real receiver is known, or an exception says why not.
package hopgate.endpoint

import data.hopgate.endpoint.checklist
import data.hopgate.lib.hosts
import data.hopgate.lib.names
import data.hopgate.lib.report
import data.settings

verdict := "not_checked" if {
	input.phase != "send"
} else := "not_checked" if {
	names.matches_any(settings.local_agents, input.chain.holder.id)
	_stays_local
} else := "pass" if {
	count(checklist.entries) == count(_passed)
} else := {"waived": _waivers} if {
	count(_waivers) > 0
	count(_refused) == 0
} else := reasons

# A hand-over with no URL stays in the process.
_stays_local if {
	input.target == null
} else if {
	input.target.url == null
} else if {
	hosts.in_zone(settings.local_hosts, input.target.host)
}

_passed contains check.code if {
	some check in checklist.entries
	check.holds == true
}

_failed := {check.code | some check in checklist.entries} - _passed

_waivers := [{"code": code, "reason": exception.reason, "expires_at": exception.expires_at} |
	some exception in settings.endpoint_exceptions
	exception.principal == input.chain.holder.id
	exception.url == input.target.url
	input.now < exception.expires_at
	some code in exception.waive
	code in _failed
]

_refused := _failed - {waiver.code | some waiver in _waivers}

# With no target the other checks fail for want of facts, which would only bury the cause.
reasons contains report.reason(check.code, check.message, values) if {
	some check in checklist.entries
	check.code in _refused
	_worth_telling(check.code)
	values := [object.get(checklist.quoted, name, "nothing") | some name in check.quotes]
}

_worth_telling(code) if {
	code == "target_missing"
} else if {
	not "target_missing" in _refused
}
