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

values["target_missing"] := [input.chain.holder.id]

values["card_signature_invalid"] := [object.get(input.target.card, "problem", _not_covered)]

values["card_signer_mismatch"] := [card.principal, card.signature.signer]

values["grantee_mismatch"] := [input.chain.holder.id, card.principal]

values["url_not_in_card"] := [input.target.url, card.covered.interfaces]

values["certificate_untrusted"] := [object.get(input.target, ["certificate", "problem"], "none was given")]

values["wildcard_certificate"] := [_host]

values["host_mismatch"] := [_host]

values["principal_mismatch"] := [concat(" and ", array.concat(_certified, checks.attested)), card.principal]

values["principal_unattested"] := [card.principal, object.get(input.target, ["attestation", "problem"], _how_to_attest)]

_host := object.get(input.target, "host", input.target.url)

_certified := object.get(input.target, ["certificate", "principals"], [])

_not_covered := "its certificate's federation does not cover the signer"

_how_to_attest := "it needs a URI SAN under a federation, or an Agent-Identity header signed with the card's key"
