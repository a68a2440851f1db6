# METADATA
# description: A root stays within the `principals`, `scopes` and `ctx` that the configuration gives its issuer.
package hopgate.attenuation.issuer

import data.hopgate.lib.names
import data.hopgate.lib.report
import data.hopgate.lib.scopes
import data.settings

verdict := "pass" if {
	_principal_allowed
	_scopes_allowed
	every name, _ in _limits.ctx {
		_pinned(name)
	}
} else := reasons

_limits := settings.issuers[input.hop.root.iss]

_principal_allowed if names.matches_any(_limits.principals, input.hop.root.sub)

_scopes_allowed if {
	_limits.scopes == null
} else if {
	scopes.covers_all(scopes.index(_limits.scopes), input.hop.token.scopes)
}

_pinned(name) if names.matches(_limits.ctx[name], input.hop.root.ctx[name])

reasons contains report.at_hop(0, "issuer_not_authorized", text, [input.hop.root.iss, input.hop.root.sub]) if {
	not _principal_allowed
	text := "%s may not issue for the principal %s; use another issuer, or add it to the issuer's principals"
}

reasons contains report.at_hop(0, "issuer_not_authorized", text, [input.hop.root.iss, scope]) if {
	not _scopes_allowed
	some scope in report.first(scopes.uncovered(scopes.index(_limits.scopes), input.hop.token.scopes))
	text := "%s may not grant %s; remove it from the root, or add it to the issuer's scopes"
}

reasons contains report.at_hop(0, "issuer_not_authorized", text, [input.hop.root.iss, name, pattern]) if {
	some name, pattern in _limits.ctx
	not _pinned(name)
	text := "A root of %s must pin ctx.%s to a value that matches %s"
}
