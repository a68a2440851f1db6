# METADATA
# description: |
#   The scope algebra. A set of scopes maps each scope to its form, as in
#   {"crm.*": "wildcard", "crm.read": "literal", "fs:read:/data": "file", "net:egress:*": "network", "Read": "opaque"}.
#
#   Every scope covers itself. Beyond that, a scope has a *place* in a tree, a broad scope has a *stem*,
#   and the broad scope covers each scope whose place starts with that stem.
package hopgate.lib.scopes

import data.hopgate.lib.hosts
import data.settings

# What a set of scopes covers, worked out once for any number of questions.
reach(held) := {"scopes": held, "stems": _indexed([_stem(scope, form) | some scope, form in held])}

covers(held, scope, form) if {
	held.scopes[scope] == form
} else if {
	_starts_with_one(held.stems, _place(scope, form))
} else if {
	form == "network"
	[action, host] := network_parts(scope)
	some name, zone in settings.zones
	held.scopes[concat("", [action, name])] == "network"
	hosts.in_zone(zone, host)
}

covers_all(held, wanted) if {
	every scope, form in wanted {
		covers(held, scope, form)
	}
}

uncovered(held, wanted) := [scope | some scope, form in wanted; not covers(held, scope, form)]

# Each scope of one side that the other covers.
meet(left, right) := object.union(_covered(reach(left), right), _covered(reach(right), left))

_covered(held, wanted) := {scope: form | some scope, form in wanted; covers(held, scope, form)}

# An opaque scope has no place, so no wildcard covers it.
_place(scope, form) := _directory(scope) if {
	form == "file"
} else := scope if {
	form == "literal"
} else := scope if {
	form == "wildcard"
} else := concat("", [action, hosts.place(host)]) if {
	form == "network"
	[action, host] := network_parts(scope)
}

_stem(scope, form) := _directory(scope) if {
	form == "file"
} else := trim_suffix(scope, "*") if {
	form == "wildcard"
} else := concat("", [action, hosts.stem(host)]) if {
	form == "network"
	contains(scope, "*")
	[action, host] := network_parts(scope)
}

# The final slash keeps /data from covering /data-old. `fs:read:*` means `fs:read:/`.
_directory(scope) := concat("", [trim_suffix(scope, "/"), "/"]) if {
	contains(scope, "/")
} else := replace(scope, "*", "/")

network_parts(scope) := [action, trim_prefix(scope, action)] if {
	action := concat("", ["net:", split(scope, ":")[1], ":"])
}

# Trying every stem is quickest for a few. For many, one look-up for each length keeps the cost from growing with them.
_indexed(stems) := {"set": {stem | some stem in stems}, "lengths": lengths} if {
	count(stems) > 24
	lengths := {count(stem) | some stem in stems}
	count(lengths) * 12 < count(stems)
} else := stems

_starts_with_one(stems, place) if {
	is_array(stems)
	some stem in stems
	startswith(place, stem)
} else if {
	some length in stems.lengths
	stems.set[substring(place, 0, length)]
}
