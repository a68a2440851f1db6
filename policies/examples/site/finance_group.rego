# METADATA
# description: The ledger is used only for people whom the issuer puts in the finance group.
package hopgate.site.finance_group

deny contains {"code": "not_in_finance", "action": index, "message": "The ledger is for the finance group"} if {
	not _in_finance
	some index, action in input.task.actions
	startswith(action.scope, "ledger.")
}

_in_finance if {
	is_array(input.principal_claims.groups)
	"finance" in input.principal_claims.groups
}
