# METADATA
# description: |
#   Budgets are judged in two steps, since Rego's sums are not exact everywhere. `charges` says which budgets a request
#   draws on and by how much; the service sums in decimal and gives back the balance that each would be left with.
package hopgate.scope.budgets

import data.hopgate.lib.constraints
import data.hopgate.lib.report
import data.hopgate.lib.scopes

# METADATA
# description: The positions in `input.budgets` that are charged, and each key's amounts.
charges := {"charged": _charged, "amounts": _amounts} if is_array(input.budgets)

_charged := [index | some index, budget in input.budgets; _is_charged(budget)]

# Budgets on one key are charged the same amounts, so the first stands for all.
_amounts[key] := _amounts_of([budget | some budget in input.budgets; budget.key == key][0]) if {
	some key in {named.key | some named in input.budgets}
}

# A lifetime budget is left behind only when the issuer signed the next token: delegating to oneself resets nothing.
_is_charged(budget) if not _left_behind(budget)

_left_behind(budget) if {
	budget.type == "max_lifetime"
	budget.next_signed_by == "issuer"
}

_amounts_of(budget) := [1 | some asked in _action_scopes; _calls(held, asked)] if {
	held := scopes.index(budget.calls_to)
} else := [1 | some _ in input.actions] if {
	constraints.counts_calls(budget)
} else := [amount |
	some action in input.actions
	amount := object.get(action, ["args", constraints.argument(budget)], null)
	constraints.admits(budget.type, budget.bound, amount)
]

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

# A directory stands for all beneath it, so it also counts against a budget on a part of it.
_calls(counted, asked) if {
	some scope, form in asked.scopes
	scopes.covers(counted, scope, form)
} else if {
	some scope, form in counted.scopes
	scopes.covers(asked, scope, form)
}

passed if {
	every balance in input.balances {
		_fits(balance)
	}
}

_fits(balance) if substring(balance.after, 0, 1) != "-"

reasons contains report.at_hop(balance.hop, "ceiling_exceeded", text, values) if {
	some balance in report.first([overdrawn | some overdrawn in input.balances; not _fits(overdrawn)])
	text := "The task needs %s of %s, and its %s budget has %s left; ask for less, or for a new grant"
	values := [balance.asked, balance.key, balance.type, balance.before]
}
