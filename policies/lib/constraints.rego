# METADATA
# description: |
#   The constraint algebra. A constraint is {"key": "max_rows", "type": "max", "bound": 100}.
#   A rank also has its `order`. A `target` has the `scope` of the actions that it binds, or says what it reads.
package hopgate.lib.constraints

import data.hopgate.lib.emails

budget_types := {"max_lifetime", "max_subtree"}

# A set that is written inside a function is built anew on each call.
_ceiling_types := {"max", "max_lifetime", "max_subtree"}

_member_types := {"one_of", "rank"}

_scalar_types := {"string", "number", "boolean"}

_allow_list_types := {"one_of", "email_domain"}

known_types := {"max", "min", "one_of", "not_one_of", "prefix", "rank", "email_domain", "max_lifetime", "max_subtree"}

# What a constraint reads of an action's `args`: a member's name, or the steps of a pointer.
argument(constraint) := constraint.target.field if {
	is_string(constraint.target.field)
} else := constraint.target.steps if {
	is_array(constraint.target.steps)
} else := trim_prefix(constraint.key, "max_")

# A budget on calls counts actions and reads no argument.
counts_calls(constraint) if {
	budget_types[constraint.type]
	constraint.key == "max_calls"
	not constraint.target.steps
} else if {
	is_object(constraint.calls_to)
}

# Some constraint of `held` admits nothing that `constraint` refuses.
implied(held, constraint) if {
	some own in held
	_comparable(own, constraint)
	_no_looser(own, constraint)
}

implies_all(held, wanted) if {
	every constraint in wanted {
		implied(held, constraint)
	}
}

# The tighter bound of every constraint. Where neither is tighter, both are kept.
meet(left, right) := right if {
	implies_all(right, left)
} else := array.concat(from_right, from_left) if {
	merged := [_merge_lists(constraint, left) | some constraint in right]
	from_left := [constraint | some constraint in left; not implied(merged, constraint)]
	from_right := [constraint | some constraint in merged; not implied(from_left, constraint)]
}

# What `admits` compares with: a list or a rank as a set, built once for all the values to check.
limit(constraint) := {"types": _types(constraint.bound), "spellings": spellings} if {
	constraint.type == "not_one_of"
	spellings := {_spelling(member) | some member in constraint.bound}
} else := _set(constraint.bound) if {
	is_array(constraint.bound)
} else := _set(array.slice(constraint.order, 0, _position(constraint) + 1)) if {
	constraint.type == "rank"
} else := constraint.bound

# Types are checked first because Rego orders all values: `null <= 5` is true.
admits(type, bound, value) if {
	type == "max"
	is_number(value)
	value <= bound
} else if {
	type == "min"
	is_number(value)
	value >= bound
} else if {
	_member_types[type]
	_is_scalar(value)
	bound[value] == value
} else if {
	type == "not_one_of"
	_is_scalar(value)
	_has_listed_type(bound.types, value)
	count({_spelling(value)} - bound.spellings) == 1
} else if {
	type == "prefix"
	is_string(value)
	startswith(value, bound)
} else if {
	budget_types[type]
	is_number(value)
	value >= 0
} else if {
	type == "email_domain"
	emails.domain(value) in bound
}

# A tool may take "7001" or "07001" for 7001, so a deny list can vouch only for values of the types that it has.
_has_listed_type(types, value) if {
	types[type_name(value)]
} else if {
	count(types) == 0
}

_spelling(value) := value if {
	is_string(value)
} else := json.marshal(value)

_types(members) := {type_name(member) | some member in members}

_comparable(a, b) if {
	a.key == b.key
	a.type == b.type
	object.get(a, "target", null) == object.get(b, "target", null)
}

_no_looser(child, parent) if {
	_ceiling_types[child.type]
	child.bound <= parent.bound
} else if {
	child == parent
} else if {
	child.type == "min"
	child.bound >= parent.bound
} else if {
	_allow_list_types[child.type]
	count(_set(child.bound) - _set(parent.bound)) == 0
} else if {
	child.type == "not_one_of"
	count(_set(parent.bound) - _set(child.bound)) == 0
	_adds_no_type(child.bound, parent.bound)
} else if {
	child.type == "prefix"
	startswith(child.bound, parent.bound)
} else if {
	child.type == "rank"
	child.order == parent.order
	_position(child) <= _position(parent)
}

# A new type would admit values of that type, all of which the parent's deny list fails.
_adds_no_type(child, parent) if {
	count(parent) == 0
} else if {
	_types(child) == _types(parent)
}

_merge_lists(constraint, others) := object.union(constraint, {"bound": members}) if {
	is_array(constraint.bound)
	some other in others
	_comparable(other, constraint)
	other.bound != constraint.bound
	members := _merged_members(constraint.type, constraint.bound, other.bound)
} else := constraint

_merged_members(type, own, other) := [member | some member in own; allowed[member] == member] if {
	_allow_list_types[type]
	allowed := _set(other)
}

# Deny lists of different types are not merged: each holds by itself.
_merged_members("not_one_of", own, other) := array.concat(own, [member | some member in added]) if {
	_types(own) == _types(other)
	added := _set(other) - _set(own)
}

_position(constraint) := position if {
	some position, name in constraint.order
	name == constraint.bound
}

_set(members) := {member | some member in members}

_is_scalar(value) if _scalar_types[type_name(value)]
