# METADATA
# description: A call's values keep within every constraint that binds it, and in `act` none is missing.
package hopgate.scope.bounds

import data.hopgate.intersection.authority
import data.hopgate.lib.constraints
import data.hopgate.lib.pointers
import data.hopgate.lib.report
import data.hopgate.scope.calls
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

_max_values := calls.max_values(authority.effective.constraints)

# For each action, the checks that it breaks.
_broken := [[check | some check in _checks; not _holds(check, position, action)] |
	some position, action in input.actions
]

_holds(check, position, action) if {
	_admits(check, position, action.args[check.argument])
} else if {
	action.same_call == true
} else if {
	constraints.counts_calls(check.constraint)
} else if {
	constraints.known_types[check.constraint.type]
	not calls.binds(check.constraint, position)
} else if {
	constraints.known_types[check.constraint.type]
	every value in _values(check, position) {
		_accepts(check, position, value)
	}
}

_values(check, position) := calls.values(check.constraint, position, _max_values)

_accepts(check, position, value) if {
	_admits(check, position, value)
} else if {
	value == pointers.absent
	_may_be_absent(check, position)
}

_admits(check, position, value) if {
	constraints.admits(check.constraint.type, check.limit, value)
	_sign_allowed(check.constraint, position, value)
}

# A negative amount is below any maximum, yet may reverse the action. Only the root can say that one makes sense.
_sign_allowed(constraint, position, value) if {
	constraint.type != "max"
} else if {
	value >= 0
} else if {
	some minimum in input.chain.authority.root_mins
	minimum.key == constraint.key
	constraints.argument(minimum) == constraints.argument(constraint)
	calls.binds(minimum, position)
}

# In `act`, only the configuration can say that a scope has no such argument, and only to a constraint with no scope.
_may_be_absent(check, position) if {
	input.phase != "act"
} else if {
	not check.constraint.target.scope
	not _omitted(check, position)
	_declared_anywhere[check.argument]
	every action in calls.actions(position) {
		declared := settings.arguments[action.scope]
		not check.argument in declared
	}
}

_omitted(check, position) if check.argument in input.actions[position].omitted

_omitted(check, position) if check.argument[0] in input.actions[position].omitted

# An argument that no scope declares may be a misspelling, so it is never excused.
_declared_anywhere contains argument if {
	some declared in settings.arguments
	some argument in declared
}

# Each broken check has one of the causes below.
_failures := report.first([{"position": position, "check": check} |
	some position, checks in _broken
	some check in report.first(checks)
])

# With the first value that fails.
_known_failures := [object.union(failure, {"value": refused[0], "name": _name(failure.check)}) |
	some failure in _failures
	constraints.known_types[failure.check.constraint.type]
	refused := [value |
		some value in _values(failure.check, failure.position)
		not _accepts(failure.check, failure.position, value)
	]
]

_name(check) := concat("", ["A value at ", check.constraint.target.at]) if {
	is_array(check.argument)
} else := concat("", ["args.", check.argument])

reasons contains reason if {
	some cause in [_unknown_type, _negative_value, _out_of_bounds, _too_many_values, _argument_omitted, _argument_missing]
	some reason in cause
}

_unknown_type contains report.at_action(failure.position, "unknown_constraint", text, values) if {
	some failure in _failures
	constraint := failure.check.constraint
	not constraints.known_types[constraint.type]
	text := "The constraint on %s has the unknown type %s, so no action passes; use a grant without it"
	values := [constraint.key, constraint.type]
}

_negative_value contains report.at_action(failure.position, "ceiling_exceeded", text, values) if {
	some failure in _known_failures
	_is_refused_for_its_sign(failure.check.constraint, failure.value)
	text := "%s is %s; %s takes no negative value"
	values := [failure.name, failure.value, failure.check.constraint.key]
}

_out_of_bounds contains report.at_action(failure.position, "ceiling_exceeded", text, values) if {
	some failure in _known_failures
	not is_set(failure.value)
	constraint := failure.check.constraint
	not _is_refused_for_its_sign(constraint, failure.value)
	text := concat("", ["%s is %s, which %s does not admit (%s %s); ", _remedy(constraint, failure.value)])
	values := [failure.name, json.marshal(failure.value), constraint.key, constraint.type, constraint.bound]
}

_remedy(constraint, value) := "give one value; for a list, the constraint needs an `at` that ends in /*" if {
	is_array(value)
} else := "give one plain address in such a domain, with no display name" if {
	constraint.type == "email_domain"
} else := "change the value"

_is_refused_for_its_sign(constraint, value) if {
	constraint.type in {"max", "max_lifetime", "max_subtree"}
	constraint.bound >= 0
	is_number(value)
	value < 0
}

_too_many_values contains report.at_action(failure.position, "ceiling_exceeded", text, values) if {
	some failure in _known_failures
	failure.value == pointers.too_many
	text := "There are more than %s values at %s, which is all that can be judged; send fewer"
	values := [_max_values, failure.check.constraint.target.at]
}

_argument_omitted contains report.at_action(failure.position, "argument_missing", text, values) if {
	some failure in _known_failures
	failure.value == pointers.absent
	_omitted(failure.check, failure.position)
	text := "%s is not shown to the service, and %s bounds it; take it out of the tool's `omit`"
	values := [failure.name, failure.check.constraint.key]
}

_argument_missing contains report.at_action(failure.position, "argument_missing", text, values) if {
	some failure in _known_failures
	failure.value == pointers.absent
	not _omitted(failure.check, failure.position)
	text := concat("", ["%s is missing, and %s bounds it; give it", _other_remedy(failure.check)])
	values := [failure.name, failure.check.constraint.key]
}

_other_remedy(check) := "" if {
	check.constraint.target.scope
} else := "; if this scope has no such value, give the constraint a `scope`" if {
	is_array(check.argument)
} else := "; if this scope has none, give the constraint a `scope`, or list this scope without it under `arguments`"
