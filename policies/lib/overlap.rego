# METADATA
# description: |
#   Whether two sets of scopes have any action in common. That is more than one covering the other: a zone and a
#   pattern, or two zones, can share some hosts and each have others.
package hopgate.lib.overlap

import data.hopgate.lib.hosts
import data.hopgate.lib.scopes
import data.settings

exists(left, right) if {
	count(scopes.meet(left, right)) > 0
} else if {
	some [action, one] in _host_sets(left)
	some [other_action, other] in _host_sets(right)
	action == other_action
	hosts.zones_overlap(one, other)
}

# Each network scope's action, with its hosts written as a zone.
_host_sets(held) := [[action, object.get(settings.zones, host, {"hosts": [host], "cidrs": []})] |
	some scope, form in held
	form == "network"
	[action, host] := scopes.network_parts(scope)
]
