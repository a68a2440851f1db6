package hopgate.scope.coverage_test

import data.hopgate.scope.coverage

_request := {
	"chain": {"authority": {"scopes": {"fs:read:/data": "file"}, "constraints": []}},
	"narrow": {"client": null, "request": null},
	"actions": [{
		"scope": "fs:read",
		"form": "file",
		"named": "/data/latest",
		"reaches": ["/vault/key"],
		"via": {"/vault/key": ["/data/v2", "/secrets/alias"]},
		"problem": null,
	}],
}

test_only_the_first_step_out_of_the_grant_is_revealed if {
	reasons := coverage.reasons with input as _request
		with data.hopgate.holder.verdict as "pass"
		with data.hopgate.freshness.verdict as "pass"
	reasons == {{
		"code": "scope_not_granted",
		"action": 0,
		"message": "/data/latest resolves to /secrets/alias, outside the grant; the task may use: fs:read:/data",
	}}
}

test_nothing_is_revealed_under_a_revoked_chain if {
	reasons := coverage.reasons with input as _request
		with data.hopgate.holder.verdict as "pass"
		with data.hopgate.freshness.verdict as set()
	reasons == {{
		"code": "scope_not_granted",
		"action": 0,
		"message": "The resource cannot be used; the cause is shown once the holder and freshness gates pass",
	}}
}

_address(host) := {"scope": "net:egress", "form": "network", "named": host, "reaches": [], "as_address": true}

test_a_scope_is_usable_on_any_resource_and_an_address_only_by_its_own_grant if {
	held := {"crm.*": "wildcard", "net:egress:*": "network", "net:egress:10.0.0.1": "network"}
	actions := [
		{"scope": "crm.read", "form": "literal"},
		{"scope": "pay.send", "form": "literal"},
		{"scope": "net:egress", "form": "network", "named": null},
		_address("10.0.0.1"),
		_address("10.0.0.2"),
	]
	coverage.usable == [0, 2, 3] with input as _request
		with input.chain.authority.scopes as held
		with input.holder_scopes as held
		with input.actions as actions
}

test_no_address_is_usable_without_the_holders_own_scopes if {
	coverage.usable == [] with input as _request
		with input.chain.authority.scopes as {"net:egress:10.0.0.1": "network"}
		with input.actions as [_address("10.0.0.1")]
}
