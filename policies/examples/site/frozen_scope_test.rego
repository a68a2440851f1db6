package hopgate.site.frozen_scope_test

import data.hopgate.site.frozen_scope

test_the_frozen_action_is_named if {
	denials := frozen_scope.deny with input as {"task": {"actions": [{"scope": "crm.read"}, {"scope": "crm.export"}]}}
	denials == {{"code": "export_frozen", "action": 1, "message": "Exports are frozen"}}
}
