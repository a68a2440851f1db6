package hopgate.holder_test

import data.hopgate.holder

_settings := {"clients": {"receiver": {"enforcer": false, "acts_for": ["b"]}}}

_receive(bearer, proof) := {
	"phase": "receive",
	"client": "receiver",
	"proof": proof,
	"listed_agents": [],
	"chain": {"bearer": bearer, "length": 2, "sender": {"id": "a", "key": "k"}, "holder": {"id": "b"}},
}

test_a_bearer_chain_is_received_without_a_proof if {
	holder.verdict == "pass" with input as _receive(true, null) with data.settings as _settings
}

test_a_bearer_chain_takes_no_proof if {
	request := _receive(true, {"key": "k", "replayed": false})
	verdict := holder.verdict with input as request with data.settings as _settings
	verdict == {{
		"code": "holder_binding_failed",
		"message": "The proof is refused: a bearer chain is bound to no key, so leave the proof out",
	}}
}
