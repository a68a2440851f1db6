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
	every index, action in input.actions {
		_granted(index, action)
	}
}

# METADATA
# description: The actions whose directories are worth reading. Whatever is in the others', they are refused.
walkable := [index |
	_may_reveal
	some index, action in input.actions
	is_string(action.named)
	_covers_resource(action, action.named)
]

_chain := scopes.reach(input.chain.authority.scopes)

_narrows := [scopes.reach(narrow.scopes) | some narrow in input.narrow]

# For each action, the paths that it reaches and may not. There can be 100,000 to try, so that is done once.
_escapes := [[path | some path in action.reaches; not _covers_resource(action, path)] | some action in input.actions]

_granted(index, action) if {
	action.problem == null
	is_string(action.named)
	is_array(action.reaches)
	_covers_resource(action, action.named)
	count(_escapes[index]) == 0
} else if {
	_takes_no_resource(action)
	_covers(action.scope, action.form)
}

_takes_no_resource(action) if {
	action.form == "literal"
} else if {
	action.form == "opaque"
}

_covers_resource(action, resource) if _covers(concat(":", [action.scope, resource]), action.form)

_covers(scope, form) if {
	scopes.covers(_chain, scope, form)
	every narrow in _narrows {
		scopes.covers(narrow, scope, form)
	}
}

reasons contains _reason(index, refused) if {
	some [index, refused] in report.first([[i, action] | some i, action in input.actions; not _granted(i, action)])
}

# The name is judged first, so that a refusal tells nothing about files outside the grant.
_reason(index, action) := report.at_action(index, "scope_not_granted", text, [action.scope, _held]) if {
	_takes_no_resource(action)
	text := "%s is not granted; the task may use: %s"
} else := report.at_action(index, "unresolvable", "%s", [action.problem]) if {
	action.named == null
} else := report.at_action(index, "scope_not_granted", text, [action.scope, action.named, _held]) if {
	not _covers_resource(action, action.named)
	text := "%s:%s is not granted; the task may use: %s"
} else := report.at_action(index, _code(index), text, []) if {
	not _may_reveal
	text := "The resource cannot be used; the cause is shown once the holder and freshness gates pass"
} else := report.at_action(index, "scope_not_granted", text, [action.named, _first_step_out(index, action), _held]) if {
	text := "%s resolves to %s, outside the grant; the task may use: %s"
} else := report.at_action(index, "unresolvable", "%s", [action.problem])

_code(index) := "scope_not_granted" if {
	count(_escapes[index]) > 0
} else := "unresolvable"

# Where links outside the grant lead is not the caller's to learn.
_first_step_out(index, action) := steps[0] if {
	path := _escapes[index][0]
	trail := array.concat(object.get(action, ["via", path], []), [path])
	steps := [step | some step in trail; not _covers_resource(action, step)]
}

_may_reveal if {
	holder.verdict == "pass"
	freshness.verdict == "pass"
}

default _held := "nothing"

_held := concat(", ", held) if {
	held := sort(report.first([scope | some scope, _ in authority.effective.scopes]))
	count(held) > 0
}
