# METADATA
# description: |
#   The scope algebra. A set of scopes maps each scope to its form, as in
#   {"crm.*": "wildcard", "crm.read": "literal", "fs:read:/data": "file", "net:egress:*": "network", "Read": "opaque"}.
#
#   Each scope is respelt from general to particular, so that "is beneath" becomes "starts with":
#
#     held scope                  its prefix                wanted scope                its path
#     crm.*                       crm.                      crm.read                    crm.read
#     fs:read:/data               fs:read:/data/            fs:read:/data/q3.csv        fs:read:/data/q3.csv/
#     net:egress:*.acme.example   net:egress:elpmaxe.emca.  net:egress:db.acme.example  net:egress:elpmaxe.emca.bd
package hopgate.lib.scopes

import data.hopgate.lib.hosts
import data.hopgate.lib.prefixes
import data.settings

# A set of scopes, made ready for any number of questions. `covers` and the functions after it take this as `held`.
index(scopes) := {"scopes": scopes, "prefixes": prefixes.index([_prefix(scope, form) | some scope, form in scopes])}

# A scope is covered if it is held itself, lies beneath one that is, or is a host in a zone that is.
covers(held, scope, form) if {
	held.scopes[scope] == form
} else if {
	prefixes.any_match(held.prefixes, _path(scope, form))
} else if {
	form == "network"
	_in_held_zone(held, scope)
}

covers_all(held, wanted) if {
	every scope, form in wanted {
		covers(held, scope, form)
	}
}

uncovered(held, wanted) := [scope | some scope, form in wanted; not covers(held, scope, form)]

# Each scope of one side that the other covers. Where a grant only narrows, that is the grant, and nothing is built.
meet(left, right) := _with(_covered(index(left), right), only_left) if {
	held := index(right)
	only_left := {scope: form | some scope, form in left; not right[scope]; covers(held, scope, form)}
}

# "net:egress:db.acme.example" is ["net:egress:", "db.acme.example"].
network_parts(scope) := [action, trim_prefix(scope, action)] if {
	action := concat("", ["net:", split(scope, ":")[1], ":"])
}

_covered(held, wanted) := wanted if {
	covers_all(held, wanted)
} else := {scope: form | some scope, form in wanted; covers(held, scope, form)}

_with(scopes, more) := scopes if {
	count(more) == 0
} else := object.union(scopes, more)

_in_held_zone(held, scope) if {
	[action, host] := network_parts(scope)
	some name, zone in settings.zones
	held.scopes[concat("", [action, name])] == "network"
	hosts.in_zone(zone, host)
}

# An opaque scope has no path, so nothing covers it but itself.
_path(scope, "literal") := scope

_path(scope, "wildcard") := scope

_path(scope, "file") := _as_directory(scope)

_path(scope, "network") := concat("", [action, hosts.reversed(host)]) if [action, host] := network_parts(scope)

# A scope with nothing beneath it has no prefix.
_prefix(scope, "wildcard") := trim_suffix(scope, "*")

_prefix(scope, "file") := _as_directory(scope)

_prefix(scope, "network") := concat("", [action, hosts.reversed_suffix(host)]) if {
	contains(scope, "*")
	[action, host] := network_parts(scope)
}

# The final slash keeps /data from covering /data-old. `fs:read:*` means `fs:read:/`.
_as_directory(scope) := concat("", [trim_suffix(scope, "/"), "/"]) if {
	contains(scope, "/")
} else := replace(scope, "*", "/")
