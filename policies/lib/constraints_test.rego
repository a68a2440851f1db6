package hopgate.lib.constraints_test

import data.hopgate.lib.constraints

_bound(type, bound) := {"key": "k", "type": type, "bound": bound}

test_the_meet_keeps_the_tighter_bound if {
	constraints.meet([_bound("max", 5)], [_bound("max", 9)]) == [_bound("max", 5)]
	constraints.meet([_bound("max", 9)], [_bound("max", 5)]) == [_bound("max", 5)]
}

test_one_of_lists_intersect if {
	constraints.meet([_bound("one_of", ["a", "b"])], [_bound("one_of", ["b", "c"])]) == [_bound("one_of", ["b"])]
}

test_not_one_of_lists_unite if {
	constraints.meet([_bound("not_one_of", ["a"])], [_bound("not_one_of", ["b"])]) == [_bound("not_one_of", ["b", "a"])]
}

test_bounds_of_which_neither_is_tighter_are_both_kept if {
	constraints.meet([_bound("prefix", "a")], [_bound("prefix", "b")]) == [_bound("prefix", "b"), _bound("prefix", "a")]
}

test_a_child_cannot_point_a_bound_at_another_argument if {
	not constraints.implied([object.union(_bound("prefix", "a"), {"target": {"field": "other"}})], _bound("prefix", "a"))
}

test_a_field_names_the_argument if constraints.argument({"key": "max_rows", "target": {"field": "count"}}) == "count"

test_null_is_not_a_small_number if not constraints.admits("max", 5, null)
