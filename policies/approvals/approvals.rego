# METADATA
# description: |
#   Whether a person has agreed to a request that site rules want approved, once nothing else stands in its way.
#   `input.approval.live` has the unexpired approvals of this very call. These reasons are the site gate's.
package hopgate.approvals

import data.hopgate.lib.report

# A rejection stands whatever else there is.
verdict := [report.reason("approval_rejected", "A person rejected this call: %s", [_why])] if {
	count(_with_status("rejected")) > 0
} else := {"approved": _usable[0].id} if {
	count(_usable) > 0
} else := [report.reason("approval_required", "A person has been asked to approve this call: %s", [_why])] if {
	_may_ask
} else := [report.reason("approval_unavailable", "This call needs approval, and is too large to be shown", [])] if {
	input.approval.showable == false
} else := [report.reason("approval_unavailable", "This call needs approval, and too many others await it", [])]

_with_status(status) := [approval |
	some approval in input.approval.live
	approval.status == status
	approval.rules == input.approval.rules
]

# Nobody may use what they approved themselves.
_usable := [approval | some approval in _with_status("approved"); approval.answered_by != input.client]

_may_ask if {
	count(_with_status("pending")) > 0
} else if {
	input.approval.showable == true
	input.approval.pending_under_root < 20
}

_why := concat(", ", input.approval.messages)
