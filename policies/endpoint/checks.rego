# METADATA
# description: |
#   Card signer, card principal and TLS peer are one principal, the holder of the last token.
#   Each rule is named for what holds, and is false unless its facts say so.
package hopgate.endpoint.checks

import data.hopgate.endpoint.card
import data.hopgate.lib.names

default target_given := false

target_given if {
	is_string(input.target.url)
	is_object(input.target.certificate)
}

default card_signed := false

card_signed if input.target.card.signed == true

default signature_trusted := false

signature_trusted if card.signature

# An unsigned card fails `card_signed`, and an exception for that must be enough.
signature_trusted if input.target.card.signed == false

default signer_is_principal := false

signer_is_principal if card.signature.signer == card.principal

signer_is_principal if card.trusted == []

default card_is_holders := false

card_is_holders if {
	card.principal == input.chain.holder.id
	_key_published
}

_key_published if card.covered.keys == null

_key_published if input.chain.holder.key in card.covered.keys

default url_in_card := false

url_in_card if {
	startswith(input.target.url, "https://")
	input.target.url in card.covered.interfaces
}

default certificate_trusted := false

certificate_trusted if input.target.certificate.trusted == true

default certificate_not_shared := false

certificate_not_shared if input.target.certificate.host_match != "wildcard"

default certificate_for_host := false

certificate_for_host if input.target.certificate.host_match != "none"

default no_other_principal := false

no_other_principal if {
	count(input.target.certificate.principals) <= 1
	every named in array.concat(input.target.certificate.principals, attested) {
		named == card.principal
	}
}

default principal_attested := false

principal_attested if count(attested) > 0

principal_attested if {
	some named in input.target.certificate.principals
	names.matches_any(input.target.certificate.federated, named)
}

# METADATA
# description: The principal of a valid attestation that the card's signer made, if there is one.
attested := [input.target.attestation.principal |
	some signature in card.trusted
	signature.signer == card.signature.signer
	signature.key == input.target.attestation.key
]
