# METADATA
# description: |
#   Budgets are judged in two steps, since Rego's sums are not exact everywhere. `charges` says which budgets a request
#   draws on and by how much; the service sums in decimal and gives back the balance that each would be left with.
package hopgate.scope.budgets

import data.hopgate.lib.constraints
import data.hopgate.lib.report
import data.hopgate.lib.scopes
import data.hopgate.scope.calls

# METADATA
# description: The positions in `input.budgets` that are charged, and each measure's amounts.
charges := {"charged": _charged, "amounts": _amounts} if is_array(input.budgets)

_charged := [index | some index, budget in input.budgets; _is_charged(budget)]

# Budgets with one measure are charged the same amounts, so the first stands for all.
_amounts[measure] := _amounts_of([budget | some budget in input.budgets; budget.measure == measure][0]) if {
	some measure in {each.measure | some each in input.budgets}
}

# A lifetime budget is left behind only when the issuer signed the next token: delegating to oneself resets nothing.
_is_charged(budget) if not _left_behind(budget)

_left_behind(budget) if {
	budget.type == "max_lifetime"
	budget.next_signed_by == "issuer"
}

_amounts_of(budget) := [1 | some position in _drawing_on(budget); calls.overlaps(counted, position)] if {
	counted := scopes.index(budget.calls_to)
} else := [1 | some _ in _drawing_on(budget)] if {
	constraints.counts_calls(budget)
} else := [amount |
	some position in _drawing_on(budget)
	some amount in calls.values(budget, position, _max_values)
	constraints.admits(budget.type, budget.bound, amount)
]

# Every budget is a bound too, so the bounds' limit is no higher, and they refuse a call that has more values.
_max_values := calls.max_values(input.budgets)

_drawing_on(budget) := [position | some position in calls.positions; calls.binds(budget, position)]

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
