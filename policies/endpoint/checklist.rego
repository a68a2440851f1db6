# METADATA
# description: The one list of the endpoint gate's codes. The build copies each code and title from here for TypeScript.
package hopgate.endpoint.checklist

import data.hopgate.endpoint.card
import data.hopgate.endpoint.checks

# METADATA
# description: In the order of an answer's reasons. `message` is said if the check fails, with `quotes` from `quoted`.
entries := [
	{
		"code": "target_missing",
		"holds": checks.target_given,
		"title": "the endpoint answers over TLS",
		"message": "%s is not a local agent at a local host; give target.url, target.card and target.certificates",
		"quotes": ["holder"],
	},
	{
		"code": "card_unsigned",
		"holds": checks.card_signed,
		"title": "the card is signed",
		"message": "The Agent Card is not signed; ask its owner to sign it, or add an endpoint exception",
		"quotes": [],
	},
	{
		"code": "card_signature_invalid",
		"holds": checks.signature_trusted,
		"title": "a trusted key verifies the card",
		"message": "No trusted key verifies the Agent Card: %s",
		"quotes": ["card_problem"],
	},
	{
		"code": "card_signer_mismatch",
		"holds": checks.signer_is_principal,
		"title": "the card's principal is its signer",
		"message": "The Agent Card names %s but is signed by %s; it must be signed with its own principal's key",
		"quotes": ["principal", "signer"],
	},
	{
		"code": "grantee_mismatch",
		"holds": checks.card_is_holders,
		"title": "the card is the expected agent's",
		"message": "The token is granted to %s, and the Agent Card is that of %s; use the card's principal and keys",
		"quotes": ["holder", "principal"],
	},
	{
		"code": "url_not_in_card",
		"holds": checks.url_in_card,
		"title": "the URL is a signed https interface",
		"message": "%s is not an https interface that the card's signature covers; use one of %s",
		"quotes": ["url", "interfaces"],
	},
	{
		"code": "certificate_untrusted",
		"holds": checks.certificate_trusted,
		"title": "the certificate is trusted",
		"message": "The endpoint's certificate is not trusted: %s",
		"quotes": ["certificate_problem"],
	},
	{
		"code": "wildcard_certificate",
		"holds": checks.certificate_not_shared,
		"title": "the certificate is not a shared wildcard",
		"message": "Only a wildcard matches %s, so a sibling could answer; it needs its own certificate",
		"quotes": ["host"],
	},
	{
		"code": "host_mismatch",
		"holds": checks.certificate_for_host,
		"title": "the certificate is for the host",
		"message": "The endpoint's certificate is not for %s; check the URL and the certificate's names",
		"quotes": ["host"],
	},
	{
		"code": "principal_mismatch",
		"holds": checks.no_other_principal,
		"title": "the endpoint names no other principal",
		"message": "The endpoint belongs to %s, and the Agent Card to %s alone; send to the card's own endpoint",
		"quotes": ["endpoint_principals", "principal"],
	},
	{
		"code": "principal_unattested",
		"holds": checks.principal_attested,
		"title": "the endpoint attests its principal",
		"message": "Nothing shows that the endpoint belongs to %s: %s",
		"quotes": ["principal", "attestation_problem"],
	},
]

quoted["holder"] := input.chain.holder.id

quoted["principal"] := card.principal

quoted["signer"] := card.signature.signer

quoted["url"] := input.target.url

quoted["host"] := object.get(input.target, "host", input.target.url)

quoted["interfaces"] := card.covered.interfaces

quoted["endpoint_principals"] := concat(" and ", array.concat(certified, checks.attested)) if {
	certified := object.get(input.target, ["certificate", "principals"], [])
}

quoted["card_problem"] := object.get(input.target.card, "problem", otherwise) if {
	otherwise := "its certificate's federation does not cover the signer"
}

quoted["certificate_problem"] := object.get(input.target, ["certificate", "problem"], "none was given")

quoted["attestation_problem"] := object.get(input.target, ["attestation", "problem"], otherwise) if {
	otherwise := "it needs a URI SAN under a federation, or an Agent-Identity header signed with the card's key"
}
