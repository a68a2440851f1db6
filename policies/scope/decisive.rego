# METADATA
# description: |
#   A directory can reach 100,000 paths, and one evaluation of them all would make other requests wait. So they are
#   shown here a slice at a time, and the request is then judged on the few that decide it, with the same verdict.
#   A rule that reads `reaches` in a new way must have its paths kept here.
package hopgate.scope.decisive

import data.hopgate.intersection.authority
import data.hopgate.lib.scopes
import data.hopgate.scope.calls
import data.hopgate.scope.coverage

# METADATA
# description: Of the one action's paths, the first that is not granted, and the first that each constraint binds.
positions contains found[0] if some found in array.concat([_outside], _bound)

_action := input.actions[0]

_outside := [position | some position, path in _action.reaches; not coverage.covers_resource(_action, path)]

_bound := [[position | some position, asked in _asked; calls.overlap(held, asked)] |
	some selected in _selected
	held := scopes.index(selected)
]

# Each token's budgets are here too: a constraint is dropped only for a tighter one on the same actions.
_selected contains selected if {
	some constraint in authority.effective.constraints
	some selected in [object.get(constraint, ["target", "scope"], {}), object.get(constraint, "calls_to", {})]
	_action.form in selected
}

_asked := [scopes.index({concat(":", [_action.scope, path]): _action.form}) | some path in _action.reaches]
