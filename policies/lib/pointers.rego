# METADATA
# description: |
#   Follows a JSON Pointer, given as its steps, in which "*" is every member of a list, or the value itself if it is no
#   list. JSON has no sets, so two of them can stand for what is not a value.
package hopgate.lib.pointers

absent := {"absent"}

too_many := {"too many"}

# Each value that `steps` lead to, `absent` included, or [too_many] if there are more than `limit`.
# Rego has no recursion, so the sixteen steps that a pointer may have are written out.
select(document, steps, limit) := _four_steps(third, array.slice(steps, 12, 16), limit) if {
	first := _four_steps([document], array.slice(steps, 0, 4), limit)
	second := _four_steps(first, array.slice(steps, 4, 8), limit)
	third := _four_steps(second, array.slice(steps, 8, 12), limit)
}

_four_steps(values, steps, _) := values if count(steps) == 0

_four_steps(values, steps, limit) := _step(third, steps, 3, limit) if {
	count(steps) > 0
	first := _step(values, steps, 0, limit)
	second := _step(first, steps, 1, limit)
	third := _step(second, steps, 2, limit)
}

_step(values, steps, position, limit) := values if {
	position >= count(steps)
} else := [_member(value, steps[position]) | some value in values] if {
	steps[position] != "*"
} else := [member | some value in values; some member in _as_list(value)] if {
	sum([count(value) | some value in values; is_array(value)]) <= limit
} else := [too_many]

_as_list(value) := value if {
	is_array(value)
} else := [value]

_member(value, step) := value if {
	is_set(value)
} else := member if {
	member := value[step]
} else := member if {
	is_number(step)
	member := value[format_int(step, 10)]
} else := absent
