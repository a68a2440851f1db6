# METADATA
# description: One tenant's agents act only on weekdays, from 08:00 to 18:00 in Berlin. Needs that zone in time_zones.
package hopgate.site.office_hours

# `pinned` is signed into the root. `task.context` would be only the caller's word.
deny contains {"code": "outside_office_hours", "message": "Globex agents act on weekdays, 08:00 to 18:00"} if {
	input.phase == "act"
	input.pinned.tenant == "globex"
	not _open
}

_open if {
	berlin := input.local_time["Europe/Berlin"]
	not berlin.weekday in {"Saturday", "Sunday"}
	berlin.hour >= 8
	berlin.hour < 18
}
