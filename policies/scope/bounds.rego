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
_checks := [_check_of(constraint) | some constraint in authority.effective.constraints]

_check_of(constraint) := {
	"constraint": constraint,
	"argument": constraints.argument(constraint),
	"limit": constraints.limit(constraint),
}

# For each action, the checks that it breaks.
_broken := [[check | some check in _checks; not _holds(check, action)] | some action in input.actions]

_holds(check, action) if {
	_admits(check, action.args[check.argument])
} else if {
	constraints.counts_calls(check.constraint)
} else if {
	constraints.known_types[check.constraint.type]
	not _given(action, check.argument)
	_may_be_absent(action, check.argument)
}

_admits(check, value) if {
	constraints.admits(check.constraint.type, check.limit, value)
	_sign_allowed(check.constraint, value)
}

# A negative amount is below any maximum, yet may reverse the action. Only the root can say that one makes sense.
_sign_allowed(constraint, value) if {
	constraint.type != "max"
} else if {
	value >= 0
} else if {
	constraint.key in input.chain.authority.root_mins
}

# `false` and `null` are given too.
_given(action, argument) if is_string(type_name(action.args[argument]))

# In `act`, only the configuration can say that a scope has no such argument.
_may_be_absent(action, argument) if {
	input.phase != "act"
} else if {
	not _omitted(action, argument)
	declared := settings.arguments[action.scope]
	not argument in declared
	_declared_anywhere[argument]
}

_omitted(action, argument) if argument in action.omitted

# An argument that no scope declares may be a misspelling, so it is never excused.
_declared_anywhere contains argument if {
	some declared in settings.arguments
	some argument in declared
}

# Each broken check has one of the causes below.
_failures := report.first([{"position": position, "constraint": check.constraint, "argument": check.argument} |
	some position, checks in _broken
	some check in report.first(checks)
])

_known_failures := [failure | some failure in _failures; constraints.known_types[failure.constraint.type]]

reasons contains reason if {
	some cause in [_unknown_type, _negative_value, _value_out_of_bounds, _argument_omitted, _argument_missing]
	some reason in cause
}

_unknown_type contains report.at_action(failure.position, "unknown_constraint", text, values) if {
	some failure in _failures
	not constraints.known_types[failure.constraint.type]
	text := "The constraint on %s has the unknown type %s, so no action passes; use a grant without it"
	values := [failure.constraint.key, failure.constraint.type]
}

_negative_value contains report.at_action(failure.position, "ceiling_exceeded", text, values) if {
	some failure in _known_failures
	value := input.actions[failure.position].args[failure.argument]
	_is_refused_for_its_sign(failure.constraint, value)
	text := "args.%s is %s; %s takes no negative value"
	values := [failure.argument, value, failure.constraint.key]
}

_value_out_of_bounds contains report.at_action(failure.position, "ceiling_exceeded", text, values) if {
	some failure in _known_failures
	value := input.actions[failure.position].args[failure.argument]
	constraint := failure.constraint
	not _is_refused_for_its_sign(constraint, value)
	text := "args.%s is %s, which %s does not admit (%s %s); change the value"
	values := [failure.argument, json.marshal(value), constraint.key, constraint.type, constraint.bound]
}

_is_refused_for_its_sign(constraint, value) if {
	constraint.type in {"max", "max_lifetime", "max_subtree"}
	constraint.bound >= 0
	is_number(value)
	value < 0
}

_argument_omitted contains report.at_action(failure.position, "argument_missing", text, values) if {
	some failure in _known_failures
	action := input.actions[failure.position]
	not _given(action, failure.argument)
	_omitted(action, failure.argument)
	text := "The tool omits %s, and %s bounds it; take it out of the tool's omit"
	values := [failure.argument, failure.constraint.key]
}

_argument_missing contains report.at_action(failure.position, "argument_missing", text, values) if {
	some failure in _known_failures
	action := input.actions[failure.position]
	not _given(action, failure.argument)
	not _omitted(action, failure.argument)
	text := "args.%s is missing, and %s bounds it; give it, or list this scope without it under `arguments`"
	values := [failure.argument, failure.constraint.key]
}
