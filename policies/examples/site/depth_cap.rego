# METADATA
# description: Some principals' work may pass through fewer agents than their roots allow.
package hopgate.site.depth_cap

_most_tokens := {"acct:treasury@acme.example": 2}

deny contains {"code": "chain_too_long", "message": message} if {
	most := _most_tokens[input.principal]
	count(input.chain) > most
	message := sprintf("This principal's chains have %d tokens at most", [most])
}
