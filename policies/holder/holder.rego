# METADATA
# description: |
#   Whoever asks must be, or speak for, the agent that acts. Anyone who holds a chain also holds its prefixes,
#   which grant more, so a chain alone proves nothing.
package hopgate.holder

import data.hopgate.holder.listed
import data.hopgate.lib.names
import data.hopgate.lib.report
import data.settings

verdict := "pass" if {
	_proof_absent_or_valid
	_actor_proven
	_receiver_proven
	_addressed_to_receiver
	listed.verdict == "pass"
} else := reasons

_client := settings.clients[input.client]

_actor := input.chain.holder if {
	input.phase == "act"
} else := input.chain.sender if {
	input.phase in {"send", "receive"}
}

_proof_absent_or_valid if {
	input.proof == null
} else if {
	_proof_valid
}

_proof_valid if {
	input.chain.bearer == false
	input.proof.replayed == false
	_signed_by_actor
}

_signed_by_actor if input.proof.key == _actor.key

# The sender of a one-token chain is its issuer, which may use any of its keys.
_signed_by_actor if {
	input.phase != "act"
	input.chain.length == 1
	input.proof.issuer_key == true
}

_actor_proven if {
	input.phase != "receive"
	names.matches_any(_client.acts_for, _actor.id)
} else if {
	_proof_valid
	_key_proves_name
} else if {
	input.phase == "receive"
	_sender_needs_no_proof
}

# A proof shows only a key. Where an agent has a client of its own, a key that some holder chose does not make one it.
_key_proves_name if {
	input.phase != "act"
} else if {
	input.chain.holder.signed_by == "issuer"
} else if {
	listed.holder_key_listed
} else if {
	not settings.own_clients[_actor.id]
}

_sender_needs_no_proof if input.chain.bearer == true

_sender_needs_no_proof if {
	input.chain.length == 1
	_client.enforcer == true
	_root_vouched_for
}

# An enforcer may vouch for a root that it brings itself. One from the network may be any holder's prefix.
_sender_needs_no_proof if {
	input.chain.length == 1
	input.caller.logged_in == true
	input.caller.user == input.caller.principal
}

_root_vouched_for if {
	not input.caller
} else if {
	input.caller.user == input.caller.principal
}

# An enforcer speaks for many agents, and a caller must not get to choose which.
_addressed_to_receiver if {
	not input.caller
} else if {
	input.chain.holder.id == input.audience
} else if {
	_client.enforcer == false
	input.audience in _client.acts_for
}

_receiver_proven if {
	input.phase != "receive"
} else if {
	names.matches_any(_client.acts_for, input.chain.holder.id)
}

reasons contains report.reason("holder_binding_failed", "The proof is refused: %s", [_proof_fault]) if {
	not _proof_absent_or_valid
}

reasons contains report.reason("holder_binding_failed", text, [input.client, _actor.id]) if {
	input.proof == null
	input.phase != "receive"
	not _actor_proven
	text := "The client %s does not act for %s; send that agent's proof, or add it to the client's acts_for"
}

reasons contains report.reason("holder_binding_failed", text, [_actor.id]) if {
	_proof_valid
	not _actor_proven
	text := "The proof's key is not known to be that of %s; ask with that agent's own client, or list its key in agents"
}

reasons contains reason if some reason in listed.reasons

reasons contains report.reason("holder_binding_failed", text, [_actor.id]) if {
	input.proof == null
	input.phase == "receive"
	not _actor_proven
	text := "Receiving needs a proof from the sender, %s; pass on the one that came with the task"
}

reasons contains report.reason("holder_binding_failed", text, [input.client, input.chain.holder.id]) if {
	not _receiver_proven
	text := "The client %s does not act for %s, to which the chain is granted; check the client's acts_for"
}

reasons contains report.reason("holder_binding_failed", text, [input.chain.holder.id, input.audience]) if {
	not _addressed_to_receiver
	text := "The chain is granted to %s, and was sent to %s; grant it to the agent that receives it"
}

default _proof_fault := "it has been used before; make a new one for each request"

_proof_fault := "a bearer chain is bound to no key, so leave the proof out" if {
	input.chain.bearer == true
} else := input.proof.problem if {
	is_string(input.proof.problem)
} else := concat("", ["it must be signed with the key of ", _actor.id]) if {
	not _signed_by_actor
}
