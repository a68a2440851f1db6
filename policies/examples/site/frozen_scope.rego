# METADATA
# description: Nobody exports customers for now, whatever their grant says.
package hopgate.site.frozen_scope

deny contains {"code": "export_frozen", "action": index, "message": "Exports are frozen"} if {
	some index, action in input.task.actions
	action.scope == "crm.export"
}
