# METADATA
# description: No agent reads a file of secrets, by its name or with the directory that holds it.
package hopgate.site.secret_files

_secret := "{**/.env,**/.env.*,**/.ssh/**,**/*.pem,**/*.key}"

# A directory may hold a secret, so a tool must name files or use a pattern, which resolves to files.
deny contains {"code": "secret_file", "action": index, "message": message} if {
	some index, action in input.task.actions
	action.scope == "fs:read"
	some resource in input.resources[index]
	not _harmless(resource)
	message := sprintf("%s is a secret, or may hold one; name other files", [resource.path])
}

_harmless(resource) if {
	resource.kind in {"file", "missing"}
	not glob.match(_secret, ["/"], lower(resource.path))
}
