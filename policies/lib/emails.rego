# METADATA
# description: Reads an e-mail address, if it is so plain that every mail library takes it for that one address.
package hopgate.lib.emails

# No quote, comma, space or bracket, which add a recipient, and no % or !, with which a server relays elsewhere.
_plain contains character if {
	some character in split("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@.-_+'=&#~", "")
}

# In lower case. Undefined for anything but one `local@domain`.
domain(address) := lower(host) if {
	is_string(address)
	count(address) <= 254
	_is_plain(address)
	[local, host] := split(address, "@")
	local != ""

	# A mail command would take it for an option.
	not startswith(local, "-")
}

_is_plain(address) if {
	every character in split(address, "") {
		_plain[character]
	}
}
