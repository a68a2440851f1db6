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
