# METADATA
# description: |
#   Card signer, card principal and TLS peer are one principal, the holder of the last token.
#   `held` has the code of each check that holds, so a fact that is missing fails its check.
package hopgate.endpoint.checks

import data.hopgate.endpoint.card
import data.hopgate.lib.names

codes := {
	"target_missing", "card_unsigned", "card_signature_invalid", "card_signer_mismatch", "grantee_mismatch",
	"url_not_in_card", "certificate_untrusted", "wildcard_certificate", "host_mismatch", "principal_mismatch",
	"principal_unattested",
}

held contains "target_missing" if {
	is_string(input.target.url)
	is_object(input.target.certificate)
}

held contains "card_unsigned" if input.target.card.signed == true

held contains "card_signature_invalid" if _signature_acceptable

held contains "card_signer_mismatch" if _signer_is_principal

held contains "grantee_mismatch" if {
	card.principal == input.chain.holder.id
	_key_published
}

held contains "url_not_in_card" if {
	startswith(input.target.url, "https://")
	input.target.url in card.covered.interfaces
}

held contains "certificate_untrusted" if input.target.certificate.trusted == true

held contains "wildcard_certificate" if input.target.certificate.host_match != "wildcard"

held contains "host_mismatch" if input.target.certificate.host_match != "none"

held contains "principal_mismatch" if {
	count(input.target.certificate.principals) <= 1
	every named in array.concat(input.target.certificate.principals, attested) {
		named == card.principal
	}
}

held contains "principal_unattested" if _attests

_signature_acceptable if {
	card.signature
} else if {
	input.target.card.signed == false
}

_signer_is_principal if {
	card.signature.signer == card.principal
} else if {
	card.trusted == []
}

_key_published if {
	card.covered.keys == null
} else if {
	input.chain.holder.key in card.covered.keys
}

# METADATA
# description: The principal of a valid attestation that the card's signer made, if there is one.
attested := [input.target.attestation.principal |
	some signature in card.trusted
	signature.signer == card.signature.signer
	signature.key == input.target.attestation.key
]

_attests if {
	some named in input.target.certificate.principals
	names.matches_any(input.target.certificate.federated, named)
} else if {
	count(attested) > 0
}
