# METADATA
# description: Host names, `*.suffix` patterns and zones. Hosts arrive normalised, IPv6 addresses in brackets.
package hopgate.lib.hosts

# Read backwards, the hosts below a suffix share a prefix, as the paths below a directory do.
reversed(host) := strings.reverse(host)

# What every host under a pattern starts with, once reversed. Undefined for a plain host.
reversed_suffix(pattern) := reversed(trim_prefix(pattern, "*")) if startswith(pattern, "*")

in_zone(zone, host) if {
	host in zone.hosts
} else if {
	some pattern in zone.hosts
	startswith(reversed(host), reversed_suffix(pattern))
} else if {
	some block in zone.cidrs
	net.cidr_contains(block, _address(host))
}

zones_overlap(one, other) if {
	some host in one.hosts
	in_zone(other, host)
} else if {
	some host in other.hosts
	in_zone(one, host)
} else if {
	some block in one.cidrs
	some other_block in other.cidrs
	net.cidr_intersects(block, other_block)
}

_address(host) := trim(host, "[]") if {
	startswith(host, "[")
} else := host if {
	trim(host, "0123456789.") == ""
}
