# METADATA
# description: The constructors of every reason. The service adds the name of the gate.
package hopgate.lib.report

reason(code, text, values) := {"code": code, "message": sprintf(text, [_show(value) | some value in values])}

at_hop(hop, code, text, values) := object.union(reason(code, text, values), {"hop": hop})

at_action(action, code, text, values) := object.union(reason(code, text, values), {"action": action})

# An answer lists 50 reasons, so a gate that can find thousands words only that many.
first(findings) := array.slice(findings, 0, 50)

# sprintf differs between WASM and the interpreter on anything but a string.
_show(value) := _shorten(value) if {
	is_string(value)
} else := _shorten(json.marshal(value))

_shorten(text) := text if {
	count(text) <= 300
} else := concat("", [substring(text, 0, 300), "…"])
