# METADATA
# description: Every action, as resolved, is granted, keeps within every bound and fits every budget.
package hopgate.scope

import data.hopgate.scope.bounds
import data.hopgate.scope.budgets
import data.hopgate.scope.coverage

verdict := "not_checked" if {
	input.actions == []
	input.phase != "act"
} else := "pass" if {
	count(input.actions) > 0
	coverage.passed
	bounds.passed
	budgets.passed
} else := (coverage.reasons | bounds.reasons) | budgets.reasons
