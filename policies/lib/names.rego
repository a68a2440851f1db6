# METADATA
# description: Patterns over the names of agents and principals. A pattern is an exact name, or a prefix and `*`.
package hopgate.lib.names

matches(pattern, name) if {
	pattern == name
} else if {
	endswith(pattern, "*")
	startswith(name, trim_suffix(pattern, "*"))
}

matches_any(patterns, name) if {
	some pattern in patterns
	matches(pattern, name)
}
