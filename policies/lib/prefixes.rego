# METADATA
# description: Whether a text starts with any of many prefixes, at a cost that does not grow with their number.
package hopgate.lib.prefixes

# Trying every prefix is quickest for a few. Many are put in a set, in which each of their lengths takes one look-up.
index(prefixes) := {"set": {prefix | some prefix in prefixes}, "lengths": lengths} if {
	count(prefixes) > 48
	lengths := {count(prefix) | some prefix in prefixes}
	count(lengths) * 12 < count(prefixes)
} else := prefixes

any_match(indexed, text) if {
	is_array(indexed)
	some prefix in indexed
	startswith(text, prefix)
} else if {
	some length in indexed.lengths
	indexed.set[substring(text, 0, length)]
}
