# METADATA
# description: Every value that an action gives keeps within every constraint, and in `act` no value is missing.
package hopgate.scope.bounds

import data.hopgate.intersection.authority
import data.hopgate.lib.constraints
import data.hopgate.lib.report
import data.settings

passed if {
	count(_checks) == count(authority.effective.constraints)
	count(_broken) == count(input.actions)
	every checks in _broken {
		count(checks) == 0
	}
}

# The meet of constraints admits exactly the values that all of them admit.
_checks := [{"of": constraint, "name": constraints.argument(constraint), "limit": constraints.limit(constraint)} |
	some constraint in authority.effective.constraints
]

# For each action, the checks that it breaks.
_broken := [[check | some check in _checks; not _holds(check, action)] | some action in input.actions]

_holds(check, action) if {
	value := action.args[check.name]
	constraints.admits(check.of.type, check.limit, value)
	_sign_allowed(check.of, value)
} else if {
	constraints.counts_calls(check.of)
} else if {
	constraints.known_types[check.of.type]
	name := check.name
	not _given(action, name)
	_may_omit(action, name)
}

# A negative amount is below any maximum, yet may reverse the action. Only the root can say that one makes sense.
_sign_allowed(constraint, value) if {
	constraint.type != "max"
} else if {
	value >= 0
} else if {
	constraint.key in input.chain.authority.root_mins
}

_given(action, name) if is_string(type_name(action.args[name]))

# An argument that no scope declares may be a misspelling, so it is never excused.
_may_omit(action, name) if {
	input.phase != "act"
} else if {
	not name in object.get(action, "omitted", [])
	declared := settings.arguments[action.scope]
	not name in declared
	_declared_anywhere[name]
}

_declared_anywhere contains name if {
	some declared in settings.arguments
	some name in declared
}

reasons contains _reason(index, action, check.of, check.name) if {
	some [index, check] in report.first([[i, one] | some i, checks in _broken; some one in report.first(checks)])
	action := input.actions[index]
}

_reason(index, action, constraint, name) := report.at_action(index, "unknown_constraint", text, values) if {
	not constraints.known_types[constraint.type]
	text := "The constraint on %s has the unknown type %s, so no action passes; use a grant without it"
	values := [constraint.key, constraint.type]
} else := report.at_action(index, "ceiling_exceeded", text, [name, value, constraint.key]) if {
	value := action.args[name]
	is_number(value)
	value < 0
	constraint.type in {"max", "max_lifetime", "max_subtree"}
	constraint.bound >= 0
	text := "args.%s is %s; %s takes no negative value"
} else := report.at_action(index, "ceiling_exceeded", text, values) if {
	text := "args.%s is %s, which %s does not admit (%s %s); change the value"
	values := [name, json.marshal(action.args[name]), constraint.key, constraint.type, constraint.bound]
} else := report.at_action(index, "argument_missing", text, [name, constraint.key]) if {
	name in action.omitted
	text := "The tool omits %s, and %s bounds it; take it out of the tool's omit"
} else := report.at_action(index, "argument_missing", text, [name, constraint.key]) if {
	text := "args.%s is missing, and %s bounds it; give it, or list this scope without it under `arguments`"
}
