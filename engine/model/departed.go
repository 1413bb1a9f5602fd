package model

// Departed reports whether an app with this fate is no longer declared, as far
// as is known. An outage freezes such an app, and must not make it look living:
// its objects would lose the protection of Delete= and of its Application.
func (inv *Inventory) Departed(app *AppRecord, fate Fate) bool {
	if fate == Frozen {
		e := inv.Entries[app.Object]
		return e != nil && e.State != Wanted
	}
	return fate != Living
}
