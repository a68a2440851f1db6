package hopgate.lib.scopes_test

import data.hopgate.lib.scopes

_covers(held, scope, form) if scopes.covers(scopes.index(held), scope, form)

test_a_wildcard_covers_by_whole_segments if {
	_covers({"crm.*": "wildcard"}, "crm.reports.*", "wildcard")
	not _covers({"crm.*": "wildcard"}, "crmx.read", "literal")
	not _covers({"crm.*": "wildcard"}, "crm.Read", "opaque")
}

test_a_star_and_the_root_cover_each_other if {
	_covers({"fs:read:*": "file"}, "fs:read:/", "file")
	_covers({"fs:read:/": "file"}, "fs:read:*", "file")
}

test_a_file_named_star_is_only_a_file if not _covers({"fs:read:/data/q": "file"}, "fs:read:/data/q*", "file")

test_an_opaque_scope_covers_no_resource if not _covers({"fs:read:/data": "opaque"}, "fs:read:/data", "file")

test_the_meet_has_each_scope_that_the_other_side_covers if {
	left := {"crm.*": "wildcard", "fs:read:/data/q3": "file", "mail.send": "literal"}
	right := {"crm.read": "literal", "fs:read:/data": "file"}
	scopes.meet(left, right) == {"crm.read": "literal", "fs:read:/data/q3": "file"}
}

test_many_prefixes_are_looked_up_by_length if {
	held := scopes.index({sprintf("fs:read:/data/%d", [n]): "file" | some n in numbers.range(100, 199)})
	held.prefixes.lengths == {18}
	scopes.covers(held, "fs:read:/data/150/q3.csv", "file")
	not scopes.covers(held, "fs:read:/data/1500", "file")
}
