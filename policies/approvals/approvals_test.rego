package hopgate.approvals_test

import data.hopgate.approvals

_answered(status) := {"id": status, "status": status, "rules": ["large"], "answered_by": "controller"}

_asking(changes) := {"client": "agent", "approval": object.union(
	{"live": [], "rules": ["large"], "messages": ["Large"], "showable": true, "pending_under_root": 0},
	changes,
)}

# regal ignore:with-outside-test-context
_code(changes) := code if code := approvals.verdict[0].code with input as _asking(changes)

test_an_approval_passes if {
	approvals.verdict == {"approved": "approved"} with input as _asking({"live": [_answered("approved")]})
}

test_a_rejection_stands if _code({"live": [_answered("approved"), _answered("rejected")]}) == "approval_rejected"

test_other_rules_ask_anew if _code({"live": [_answered("approved")], "rules": ["a", "large"]}) == "approval_required"

test_nobody_uses_their_own if {
	_code({"live": [object.union(_answered("approved"), {"answered_by": "agent"})]}) == "approval_required"
}

test_the_cap_stops_new_ones_only if {
	_code({"pending_under_root": 20}) == "approval_unavailable"
	_code({"pending_under_root": 20, "live": [_answered("pending")]}) == "approval_required"
}

test_what_cannot_be_shown_is_not_asked if _code({"showable": false}) == "approval_unavailable"
