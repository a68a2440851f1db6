package hopgate.site

needs_approval contains {"code": "large_payment", "message": "A payment of over 500"} if {
	some action in input.task.actions
	action.scope == "pay.send"
	not _small(action)
}

_small(action) if {
	is_number(action.args.amount)
	action.args.amount <= 500
}

mark contains "customer_data" if input.task.actions[_].scope == "crm.read"

deny contains {"code": "would_leak", "message": "This task has read customer data, so it cannot send mail"} if {
	"customer_data" in input.marks
	input.task.actions[_].scope == "mail.send"
}
