# METADATA
# description: |
#   An action's scope is covered by the chain and by each `narrow`, each on its own. A file or host must be covered
#   as it was named, and so must every other path that it reaches through symlinks.
package hopgate.scope.coverage

import data.hopgate.freshness
import data.hopgate.holder
import data.hopgate.intersection.authority
import data.hopgate.lib.report
import data.hopgate.lib.scopes

passed if {
	every position, action in input.actions {
		_granted(position, action)
	}
}

# METADATA
# description: The actions whose directories are worth reading. Whatever is in the others', they are refused.
walkable := [position |
	_may_reveal
	some position, action in input.actions
	_granted_as_named(action)
]

# METADATA
# description: The actions whose scopes are held, for a file or a host on at least one.
usable := [position | some position, action in input.actions; _held_somewhere(action)]

_held_somewhere(action) if {
	action.form in _forms_without_resource
	_covers(action.scope, action.form)
} else if {
	action.as_address
	_granted_as_named(action)
} else if {
	not action.as_address
	not action.form in _forms_without_resource
	some scope, form in authority.effective.scopes
	form == action.form
	startswith(scope, concat("", [action.scope, ":"]))
}

_granted(position, action) if {
	_granted_as_named(action)
	action.problem == null
	is_array(action.reaches)
	count(_escapes[position]) == 0
} else if {
	action.form in _forms_without_resource
	_covers(action.scope, action.form)
}

_forms_without_resource := {"literal", "opaque"}

_granted_as_named(action) if {
	is_string(action.named)
	covers_resource(action, action.named)
	not _needs_own_grant(action)
}

# Whoever grants every host means the internet, and not the machine or the network that the agent runs in.
_needs_own_grant(action) if {
	action.as_address
	not _has_own_grant(action)
}

# The intersection cannot say: it keeps an address that one side names and the other covers only by `*`.
_has_own_grant(action) if {
	every held in array.concat([input.holder_scopes], [narrow.scopes | some narrow in input.narrow]) {
		named := object.remove(held, [concat("", [action.scope, ":*"])])
		scopes.covers(scopes.index(named), concat(":", [action.scope, action.named]), action.form)
	}
}

# For each action, the paths that it leads to and may not. There can be many to try, so that is done once.
_escapes := [[path | some path in action.reaches; not covers_resource(action, path)] | some action in input.actions]

covers_resource(action, resource) if _covers(concat(":", [action.scope, resource]), action.form)

_covers(scope, form) if {
	scopes.covers(_chain, scope, form)
	every narrow in _narrows {
		scopes.covers(narrow, scope, form)
	}
}

_chain := scopes.index(input.chain.authority.scopes)

_narrows := [scopes.index(narrow.scopes) | some narrow in input.narrow]

# Each refused action has one of the causes below.
_refused := report.first([[position, action] | some position, action in input.actions; not _granted(position, action)])

reasons contains reason if {
	some cause in [
		_scope_not_held, _name_unreadable, _name_not_held, _address_not_named,
		_cause_withheld, _leads_outside, _cannot_be_resolved,
	]
	some reason in cause
}

_scope_not_held contains report.at_action(position, "scope_not_granted", text, [action.scope, _held]) if {
	some [position, action] in _refused
	action.form in _forms_without_resource
	text := "%s is not granted; the task may use: %s"
}

_name_unreadable contains report.at_action(position, "unresolvable", "%s", [action.problem]) if {
	some [position, action] in _refused
	not action.form in _forms_without_resource
	action.named == null
}

_name_not_held contains report.at_action(position, "scope_not_granted", text, [action.scope, action.named, _held]) if {
	some [position, action] in _refused
	is_string(action.named)
	not covers_resource(action, action.named)
	text := "%s:%s is not granted; the task may use: %s"
}

_address_not_named contains report.at_action(position, "scope_not_granted", text, [action.named, action.scope]) if {
	some [position, action] in _refused
	_needs_own_grant(action)
	covers_resource(action, action.named)
	text := "%s is a private address, which %s:* does not cover; it must be granted itself, or by a zone"
}

# The other causes are on the disk. They are told only for a name that is granted, and to a caller who is proven.
_refused_on_disk := [[position, action] | some [position, action] in _refused; _granted_as_named(action)]

_may_reveal if {
	holder.verdict == "pass"
	freshness.verdict == "pass"
}

_cause_withheld contains report.at_action(position, code, text, []) if {
	not _may_reveal
	some refused in _refused_on_disk
	position := refused[0]
	code := _disk_code(_escapes[position])
	text := "The resource cannot be used; the cause is shown once the holder and freshness gates pass"
}

_disk_code(escapes) := "scope_not_granted" if {
	count(escapes) > 0
} else := "unresolvable"

_leads_outside contains report.at_action(position, "scope_not_granted", text, [action.named, step, _held]) if {
	_may_reveal
	some [position, action] in _refused_on_disk
	step := _first_step_out(action, _escapes[position][0])
	text := "%s resolves to %s, outside the grant; the task may use: %s"
}

# Where links outside the grant lead is not the caller's to learn.
_first_step_out(action, path) := steps[0] if {
	trail := array.concat(object.get(action, ["via", path], []), [path])
	steps := [step | some step in trail; not covers_resource(action, step)]
}

_cannot_be_resolved contains report.at_action(position, "unresolvable", "%s", [action.problem]) if {
	_may_reveal
	some [position, action] in _refused_on_disk
	count(_escapes[position]) == 0
}

default _held := "nothing"

_held := concat(", ", held) if {
	held := sort(report.first([scope | some scope, _ in authority.effective.scopes]))
	count(held) > 0
}
