# METADATA
# description: Work goes only to the company's own agents and to the vendors listed here.
package hopgate.site.vendor_allow_list

import data.hopgate.lib.names

_approved := ["spiffe://acme.example/*", "spiffe://vendor.example/unit-a"]

deny contains {"code": "vendor_not_approved", "hop": hop, "message": message} if {
	some hop, token in input.chain
	holder := token.client_id
	not names.matches_any(_approved, holder)
	message := sprintf("%s is not an approved vendor", [holder])
}
