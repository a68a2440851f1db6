# METADATA
# description: |
#   A call is an action, with the actions after it that have `same_call`. It goes by the position of its first action,
#   which has its arguments. Constraints bind calls, so a tool that needs several scopes is bounded and charged once.
package hopgate.scope.calls

import data.hopgate.lib.constraints
import data.hopgate.lib.pointers
import data.hopgate.lib.scopes

positions := [position | some position, action in input.actions; not action.same_call]

# How many values a pointer may lead to in each call. A request's calls and the pointers of `held` share 10,000.
max_values(held) := _share(count(to_lists)) if {
	to_lists := {[constraint.key, constraint.target] | some constraint in held; "*" in constraint.target.steps}
}

# Division is slow in WASM, and most chains have no such pointer.
_share(pointers_to_lists) := 0 if {
	pointers_to_lists == 0
} else := floor(10000 / (count(positions) * pointers_to_lists))

actions(position) := _parts(input.actions, position)

# The values that a constraint reads, with pointers.absent for each that is not given.
values(constraint, position, limit) := pointers.select(args, steps, limit) if {
	steps := constraint.target.steps
	args := object.get(input.actions[position], "args", {})
} else := [object.get(input.actions[position], ["args", constraints.argument(constraint)], pointers.absent)]

binds(constraint, position) if {
	not constraint.target.scope
} else if {
	overlaps(scopes.index(constraint.target.scope), position)
}

overlaps(selected, position) if {
	some asked in _parts(_action_scopes, position)
	overlap(selected, asked)
}

# A directory stands for all beneath it, so it also overlaps a scope on a part of it.
overlap(selected, asked) if {
	some scope, form in asked.scopes
	scopes.covers(selected, scope, form)
} else if {
	some scope, form in selected.scopes
	scopes.covers(asked, scope, form)
}

_parts(of_each_action, position) := array.slice(of_each_action, position, position + parts) if {
	parts := input.actions[position].parts
} else := [of_each_action[position]]

# Each action as a set of scopes: its own, and for a file or host, that action on each resource.
_action_scopes := [scopes.index(object.union({action.scope: _own_form(action)}, _resources(action))) |
	some action in input.actions
]

_own_form(action) := "opaque" if {
	action.form in {"file", "network"}
} else := action.form

_resources(action) := {concat(":", [action.scope, resource]): action.form |
	is_string(action.named)
	some resource in array.concat([action.named], action.reaches)
}
