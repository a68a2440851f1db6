# METADATA
# description: |
#   A holder can sign a child to any name. So a token that a holder signed to an agent that `agents` lists must be
#   bound to one of that agent's keys. The issuer is trusted to bind any key.
package hopgate.holder.listed

import data.hopgate.lib.report

verdict := "pass" if {
	every token in input.listed_agents {
		_genuine(token)
	}
} else := reasons

# METADATA
# description: The last token is bound to a key that `agents` lists for its holder.
holder_key_listed if {
	some token in input.listed_agents
	token.hop == input.chain.length - 1
	token.key_listed == true
}

_genuine(token) if {
	token.key_listed == true
} else if {
	token.signed_by == "issuer"
}

reasons contains report.at_hop(token.hop, "holder_binding_failed", text, [token.id]) if {
	some token in input.listed_agents
	not _genuine(token)
	text := "The token is granted to %s under a key that is not that agent's; bind it to a key that agents lists"
}
