package history

import "slices"

// Past is what a history has done with one object or app.
type Past struct {
	// Declared means that Git declares it now, following the pins that Git has.
	Declared bool
	// HiddenByPin means that Git would at some time have declared it, but for a pin.
	HiddenByPin bool
	// Readable means that Git has at some time declared it while no file above it was broken.
	Readable bool
	// Moved means that more than one app has declared it.
	Moved bool
	// Above has the app that last declared it and those above, as they last were.
	Above []App
	// AppRemoved means that Git no longer declares the first of those.
	AppRemoved bool
	// AppEmptied means that one of those has at some time declared nothing but hooks.
	AppEmptied bool
	// Options has each option that it has had, of its own or from above, except one of its own that Git was seen to take off.
	Options []string
	// AppWide has those of Options that came from an app's syncOptions.
	AppWide []string
	// App is itself as it last was, if IsApp.
	App   App
	IsApp bool
}

// declaration is an object or app, and the apps that it is declared under.
type declaration struct {
	option string
	app    App
	isHook bool
	above  []App
	// unreadable means that one of those apps has a broken file.
	unreadable bool
}

// declarations gives all that Git declares after so many steps, with its pins or as if it had none.
func (h History) declarations(steps int, withPins bool) map[string]declaration {
	found := map[string]declaration{}
	var visit func(app App, above []App, step int, unreadable bool)
	visit = func(app App, above []App, step int, unreadable bool) {
		found[app.Name] = declaration{option: app.Options, app: app, above: above, unreadable: unreadable}
		above = append([]App{app}, above...)
		// A set's list is in its manifest, wherever its parent is pinned.
		if app.Pin > 0 && withPins {
			step = app.Pin
		} else if app.Set == nil || app.Set.Directories {
			step = steps
		}
		state := h.Steps[step-1]
		unreadable = unreadable || state.Folders[app.Folder].Broken
		for _, o := range state.Objects(app) {
			found[o.Name] = declaration{option: o.Option, isHook: o.Hook != "", above: above, unreadable: unreadable}
		}
		for _, child := range state.Children(app.Name) {
			visit(child, above, step, unreadable)
		}
	}
	visit(h.Steps[steps-1].Apps[Root], nil, steps, false)
	return found
}

// PastOf gives the past of an object or app after so many steps.
func (h History) PastOf(name string, steps int) (past Past) {
	var ownOptions []string
	for step := 1; step <= steps; step++ {
		all := h.declarations(step, true)
		own, declared := all[name]
		if _, onBranch := h.declarations(step, false)[name]; onBranch && !declared {
			past.HiddenByPin = true
		}
		if past.Declared = declared; declared {
			past.Moved = past.Moved || len(past.Above) > 0 && past.Above[0].Name != own.above[0].Name
			past.Readable = past.Readable || !own.unreadable
			past.Above, past.App, past.IsApp = own.above, own.app, own.app.Name != ""
			if !own.unreadable && !past.Moved {
				ownOptions = nil
			}
			ownOptions = append(ownOptions, own.option)
		}
		for i, app := range past.Above {
			if i == 0 {
				_, stays := all[app.Name]
				past.AppRemoved = !stays
			}
			// The app's options can change after the object has left it.
			if now, stays := h.Steps[step-1].Apps[app.Name]; stays {
				past.AppWide = slices.Concat(past.AppWide, app.SyncOptions, now.SyncOptions)
				past.AppEmptied = past.AppEmptied || isEmpty(app, all)
			}
			past.Options = append(past.Options, app.Options)
		}
	}
	past.Options = slices.Concat(past.Options, ownOptions, past.AppWide)
	return past
}

func isEmpty(app App, all map[string]declaration) bool {
	for _, d := range all {
		if len(d.above) > 0 && d.above[0].Name == app.Name && !d.isHook {
			return false
		}
	}
	return true
}
