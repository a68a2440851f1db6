package hopgate.limits_test

import data.hopgate.limits

_request(phase, amount, after) := {"phase": phase, "limits": [{
	"code": "spend",
	"per": "day",
	"amounts": [{"action": 1, "amount": amount}],
	"before": "10",
	"asked": "10",
	"after": after,
}]}

test_a_total_may_reach_its_max if limits.verdict == "pass" with input as _request("act", 10, "0")

test_a_total_may_not_pass_it if {
	some reason in limits.verdict with input as _request("send", 11, "-1")
	reason.code == "spend"
}

test_an_act_needs_an_amount_that_is_not_negative if {
	every amount in [-1, "1", null] {
		some reason in limits.verdict with input as _request("act", amount, "10")
		reason.action == 1
	}
}

test_a_send_needs_no_amount if limits.verdict == "pass" with input as _request("send", null, "10")
