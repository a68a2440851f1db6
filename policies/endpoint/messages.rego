# METADATA
# description: What each refusal of the endpoint gate says.
package hopgate.endpoint.messages

import data.hopgate.endpoint.card
import data.hopgate.endpoint.checks

text := {
	"target_missing": "%s is not a local agent at a local host; give target.url, target.card and target.certificates",
	"card_unsigned": "The Agent Card is not signed; ask its owner to sign it, or add an endpoint exception",
	"card_signature_invalid": "No trusted key verifies the Agent Card: %s",
	"card_signer_mismatch": "The Agent Card names %s but is signed by %s; it must be signed with its own principal's key",
	"grantee_mismatch": "The token is granted to %s, and the Agent Card is that of %s; use the card's principal and keys",
	"url_not_in_card": "%s is not an https interface that the card's signature covers; use one of %s",
	"certificate_untrusted": "The endpoint's certificate is not trusted: %s",
	"wildcard_certificate": "Only a wildcard matches %s, so a sibling could answer; it needs its own certificate",
	"host_mismatch": "The endpoint's certificate is not for %s; check the URL and the certificate's names",
	"principal_mismatch": "The endpoint belongs to %s, and the Agent Card to %s alone; send to the card's own endpoint",
	"principal_unattested": "Nothing shows that the endpoint belongs to %s: %s",
}

values(code) := [input.chain.holder.id] if {
	code == "target_missing"
} else := [object.get(input.target.card, "problem", "its certificate's federation does not cover the signer")] if {
	code == "card_signature_invalid"
} else := [card.principal, card.signature.signer] if {
	code == "card_signer_mismatch"
} else := [input.chain.holder.id, card.principal] if {
	code == "grantee_mismatch"
} else := [input.target.url, card.covered.interfaces] if {
	code == "url_not_in_card"
} else := [object.get(input.target, ["certificate", "problem"], "none was given")] if {
	code == "certificate_untrusted"
} else := [object.get(input.target, "host", input.target.url)] if {
	code in {"wildcard_certificate", "host_mismatch"}
} else := [array.concat(_certified, checks.attested), card.principal] if {
	code == "principal_mismatch"
} else := [card.principal, object.get(input.target, ["attestation", "problem"], _how_to_attest)] if {
	code == "principal_unattested"
} else := []

_certified := object.get(input.target, ["certificate", "principals"], [])

_how_to_attest := "it needs a URI SAN under a federation, or an Agent-Identity header signed with the card's key"
