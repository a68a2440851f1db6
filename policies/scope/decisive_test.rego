package hopgate.scope.decisive_test

import data.hopgate.scope.decisive

_request(constraints, reaches) := {
	"chain": {"authority": {"scopes": {"fs:read:/data": "file"}, "constraints": constraints}},
	"narrow": {"client": null, "request": null},
	"actions": [{"scope": "fs:read", "form": "file", "reaches": reaches}],
}

test_only_the_first_path_outside_the_grant_is_kept if {
	decisive.positions == {1} with input as _request([], ["/data/a", "/vault/a", "/data/b", "/vault/b"])
}

test_each_constraint_keeps_the_first_path_that_it_binds if {
	constraints := [
		{"key": "max_rows", "type": "max", "bound": 1, "target": {"scope": {"fs:read:/data/hr": "file"}}},
		{"key": "max_calls[fs:read:/data/x/y]", "type": "max_subtree", "bound": 1, "calls_to": {"fs:read:/data/x/y": "file"}},
	]

	decisive.positions == {1, 3} with input as _request(constraints, ["/data/a", "/data/hr/a", "/data/hr/b", "/data/x"])
}
