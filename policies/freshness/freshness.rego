# METADATA
# description: |
#   No token of the chain is revoked. The input lists each revocation that names a token (by issuer, holder,
#   principal, jti or key); whether it hits depends on its scope and its epoch.
package hopgate.freshness

import data.hopgate.lib.overlap
import data.hopgate.lib.report
import data.settings

verdict := "pass" if {
	every named in input.revocations {
		every revocation in named.entries {
			_misses(revocation, named.token)
		}
	}
	every entry in input.statuses {
		entry.status == 0
	}
} else := reasons

# The tolerance takes in every token that was acceptable at the moment of the revocation.
_misses(revocation, token) if {
	revocation.allow_reissue == true
	token.iat > revocation.epoch + settings.clock_tolerance_s
} else if {
	is_object(revocation.scope)
	is_object(token.scopes)
	not overlap.exists(revocation.scope, token.scopes)
}

reasons contains report.at_hop(hop, "revoked", text, [id]) if {
	some [hop, id] in report.first([[named.hop, revocation.id] |
		some named in input.revocations
		some revocation in named.entries
		not _misses(revocation, named.token)
	])
	text := "The token is revoked by %s; ask for a new grant, or have the revocation lifted"
}

reasons contains report.at_hop(entry.hop, "revoked", text, [entry.status]) if {
	some entry in input.statuses
	entry.status != 0
	text := "The token's status list gives it the status %s, not 0 (valid); ask for a new grant"
}

reasons contains report.at_hop(entry.hop, "status_unknown", "The token's status is unknown: %s", [entry.problem]) if {
	some entry in input.statuses
}
