package hopgate.holder_test

import data.hopgate.holder

_settings := {"clients": {"receiver": {"enforcer": false, "acts_for": ["b"]}}}

_receive(profile, proof) := {
	"phase": "receive",
	"client": "receiver",
	"proof": proof,
	"listed_agents": [],
	"chain": {"profile": profile, "length": 2, "sender": {"id": "a", "key": "k"}, "holder": {"id": "b"}},
}

test_adc_01_is_received_without_a_proof if {
	holder.verdict == "pass" with input as _receive("adc-01", null) with data.settings as _settings
}

test_adc_01_takes_no_proof if {
	request := _receive("adc-01", {"key": "k", "replayed": false})
	verdict := holder.verdict with input as request with data.settings as _settings
	verdict == {{
		"code": "holder_binding_failed",
		"message": "The proof is refused: an adc-01 chain is bound to no key, so leave the proof out",
	}}
}
