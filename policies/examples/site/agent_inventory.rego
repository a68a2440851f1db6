# METADATA
# description: An agent that pays is in the inventory, and is approved for that.
package hopgate.site.agent_inventory

deny contains {"code": "agent_not_approved", "message": "Only an approved agent may pay"} if {
	input.phase == "act"
	not _holder_approved
	some action in input.task.actions
	startswith(action.scope, "pay.")
}

# Whoever signs a token can write any name in it, so a name counts only if it is proven.
_holder_approved if {
	holder := input.chain[count(input.chain) - 1]
	holder.proven

	# regal ignore:unresolved-reference
	data.inventory.agents[holder.client_id].may_pay == true
}
