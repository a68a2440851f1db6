package hopgate.attenuation_test

import data.hopgate.attenuation

_grant(scopes) := {"scopes": scopes, "constraints": [], "expires_at": 100, "exp": 100, "max_depth": 4}

test_a_wider_scope_is_named_with_its_remedy if {
	hop := {"index": 1, "token": _grant({"net:egress:*": "network"}), "inherited": _grant({"crm.*": "wildcard"})}
	verdict := attenuation.verdict with input as {"hop": hop}
	verdict == {{
		"code": "not_narrower",
		"hop": 1,
		"message": "The token grants net:egress:*, which its parent does not; remove it from the child's grant",
	}}
}

test_a_hop_that_only_passes_on_a_widening_is_not_blamed if {
	widened := _grant({"net:egress:*": "network"})
	hop := {"index": 2, "token": widened, "parent": widened, "inherited": _grant({})}
	attenuation.verdict == "pass" with input as {"hop": hop}
}
