//go:build peers

package peers

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"unwind/test/controlplane"
	"unwind/test/harness"
	"unwind/test/peers/internal/history"
)

// difference is an object that Argo CD deleted from its twin, and unwind spared.
type difference struct {
	name string
	history.Past
	state history.Step
	// steps are those that have been played, of which state is the last.
	steps []history.Step
	// item is what unwind says of it, and twin what is live around it.
	item harness.Item
	twin snapshot
	// report is all that unwind says, and pastOf gives the past of any object or app.
	report harness.Report
	pastOf func(name string) history.Past
	// orphans runs `unwind orphans`.
	orphans func() harness.Report
	// inArgo is the object as Argo CD's twin last had it.
	inArgo live
	// earlier is the row that explained it after the step before, and wasProtected means that unwind kept it as protected then.
	earlier      string
	wasProtected bool
	// blocksOthers means that it is asked about only because others wait behind it.
	blocksOthers bool
}

const (
	differencesHeading = "## Where unwind is safer than Argo CD"
	preDeleteRow       = "PreDelete hooks that cannot run"
	preDeleteFinalizer = "pre-delete-finalizer.argocd.argoproj.io"
)

var (
	awaitedObject    = regexp.MustCompile(`the same change added \S+ \S+/(\S+) to app`)
	neverSeen        = regexp.MustCompile(`it owns Application \S+-unwind-(\w+)`)
	unreadApp        = regexp.MustCompile(`app \S+-unwind-(\w+) cannot be read`)
	askingObject     = regexp.MustCompile(`/(\w+) has (\w+=confirm)$`)
	askedApplication = regexp.MustCompile(`Application \S+-unwind-(\w+)`)
)

// rows are the accepted differences, each by the first cell of its row under
// differencesHeading in docs/safety.md. Each asks both that unwind gives the
// reason and that the history or the cluster has the cause.
var rows = []struct {
	row     string
	applies func(difference) bool
}{
	{"a renamed app, a moved object", func(d difference) bool { return d.Moved && d.Declared }},
	{"`Prune=false` when the app is removed", func(d difference) bool {
		return d.item.Is("keep/protected") && d.wentInCascade() && d.had("Prune=false")
	}},
	{"a dropped object is still there when its app is removed, and `Delete=false` or its set protects it", func(d difference) bool {
		preserves := func(app history.App) bool { return app.Set != nil && app.Set.Preserve && !app.Set.Guarded }
		return d.item.Is("keep/protected") && d.AppRemoved && d.earlier != "" && (d.had("Delete=false") || d.anyAbove(preserves))
	}},
	{"Helm's `keep` when the object is dropped", func(d difference) bool { return d.item.Is("keep/protected") && d.had(history.HelmKeep) }},
	{"an option that is newer than Argo CD", func(d difference) bool {
		appWide := slices.Contains(d.AppWide, "Prune=false") || slices.Contains(d.AppWide, "Delete=false") && d.wentInCascade()
		return d.item.Is("keep/protected") && appWide && !argo.AtLeast("3.4") ||
			d.item.Is("hold/confirm") && !argo.AtLeast("2.14") && d.state.AwaitsConfirmation
	}},
	{"an option that is only in Git", func(d difference) bool {
		onlyInGit := func(option string) bool {
			return d.had(option) && !d.inArgo.hasOption(option)
		}
		return d.item.Is("keep/protected") && (onlyInGit("Prune=false") || d.AppRemoved && onlyInGit("Delete=false"))
	}},
	{"a deletion that waits for confirmation", func(d difference) bool {
		return d.item.Is("hold/confirm") && d.state.AwaitsConfirmation
	}},
	{"a deletion is confirmed after a set's controller has deleted the Application", func(d difference) bool {
		leftItsSet := func(app history.App) bool {
			_, isLive := d.twin[app.Name]
			_, setStays := d.state.Apps[app.Parent]
			return app.Generated && d.hasLeftGit(app.Name) && setStays && !isLive
		}
		asking := askingObject.FindStringSubmatch(d.item.Detail)
		return d.item.Is("hold/confirm") && asking != nil && slices.Contains(d.pastOf(asking[1]).Options, asking[2]) && d.anyAbove(leftItsSet)
	}},
	{"an app that was empty", func(d difference) bool { return d.item.Is("hold/empty") && d.AppEmptied }},
	{"the removed app's sync window is closed", func(d difference) bool {
		return d.item.Is("wait/sync-window") && (d.AppRemoved || d.IsApp) && d.hasWindows()
	}},
	{"the removed app is being synced, or is not reconciled", func(d difference) bool {
		busy := func(app history.App) bool {
			application, found := d.twin[app.Name]
			_, declared := d.state.Apps[app.Name]
			return found && !declared && (application.Operation != nil || application.skipped())
		}
		return d.item.Is("wait/argocd-behind") && (d.IsApp && busy(d.App) || d.anyAbove(busy))
	}},
	{"a drop and an edit, and the sync fails", func(d difference) bool {
		return d.waitsForArgoCD() && d.anyAbove(func(app history.App) bool { return syncIsUnfinished(d.twin[app.Name]) })
	}},
	{"a set whose policy deletes no app leaves Git", func(d difference) bool {
		keepsApps := func(app history.App) bool {
			_, declared := d.state.Apps[app.Name]
			return app.Set != nil && app.Set.KeepsApps() && !app.Set.Guarded && !declared
		}
		return (d.item.Is("keep") || d.item.Is("hold/confirm")) && (d.anyAbove(keepsApps) || keepsApps(d.App))
	}},
	{"a removed set owns an Application that unwind never saw", func(d difference) bool {
		// Everything below the set waits behind it, or is unknown to unwind.
		isHeld := func(app history.App) bool {
			set, found := d.twin[app.Name]
			if !found || app.Set == nil {
				return false
			}
			item, _ := d.report.Find(set.Object)
			unseen := neverSeen.FindStringSubmatch(item.Detail)
			return item.Is("hold/confirm") && unseen != nil && !d.pastOf(unseen[1]).Readable
		}
		return isHeld(d.App) || d.anyAbove(isHeld)
	}},
	{"delete hooks, and an object that a guard would spare", func(d difference) bool {
		return d.item.Is("hold/collateral") && d.IsApp && strings.Contains(d.item.Detail, "it has delete hooks")
	}},
	{preDeleteRow, func(d difference) bool {
		stoppedAtHooks := func(app history.App) bool {
			application, found := d.twin[app.Name]
			return found && application.terminating() && application.has("DeletionError") && slices.Contains(application.GetFinalizers(), preDeleteFinalizer)
		}
		isStopped := (d.item.Is("hold/confirm") || d.item.Is("wait/argocd-behind")) && strings.Contains(d.item.Detail, "has PreDelete hooks")
		// A hold outlasts its cause once the Application is gone.
		hasCause := d.AppRemoved && d.anyAbove(d.cannotBeRendered) || d.IsApp && d.cannotBeRendered(d.App) || d.earlier == preDeleteRow
		return isStopped && hasCause || d.item.Is("delete/removed") && d.anyAbove(stoppedAtHooks)
	}},
	{"the same change added something that is not live yet", func(d difference) bool {
		awaited := awaitedObject.FindStringSubmatch(d.item.Detail)
		return d.item.Is("wait/replacement") && awaited != nil && d.twin.standing()[awaited[1]].Unstructured == nil
	}},
	{"an Application that must agree cannot sync now", func(d difference) bool {
		asked := askedApplication.FindStringSubmatch(d.item.Detail)
		return (d.item.Is("wait/argocd-behind") || d.item.Is("wait/sync-window")) && asked != nil && d.isHindered(history.App{Name: asked[1]})
	}},
	{"an app leaves a set that deletes no app, and no Application can be compared", func(d difference) bool {
		return d.item.Is("wait/argocd-behind") && strings.Contains(d.item.Detail, "may not have read the commit") && len(d.state.Where(d.canBeCompared)) == 0
	}},
	{"a moved object leaves Git before its new app has applied it, and its former app is removed", func(d difference) bool {
		return d.Moved && d.item.Is("hold/confirm") && strings.Contains(d.item.Detail, "which never applied it") && d.hasLeftGit(d.twin[d.name].manager())
	}},
	{"a moved object leaves Git before its new app has applied it, and that app's removal is stopped", func(d difference) bool {
		if !d.Moved || !d.AppRemoved || d.inArgo.Unstructured == nil || strings.HasSuffix(d.inArgo.manager(), "-"+d.Above[0].Name) {
			return false
		}
		application, found := d.twin[d.Above[0].Name]
		if !found {
			return false
		}
		stopped, _ := d.report.Find(application.Object)
		return stopped.Action != "" && !stopped.Is("delete") && (d.item.Is("delete/removed") || d.item.Action == stopped.Action)
	}},
	{"a moved object changes hands after it left Git", func(d difference) bool {
		return d.Moved && d.item.Is("keep/claimed") && strings.Contains(d.item.Detail, "has marked it as its own")
	}},
	{"an Application without the finalizer is pruned during a sync, or while it is not reconciled", func(d difference) bool {
		return d.item.Is("hold/confirm") && d.AppRemoved && strings.Contains(d.item.Detail, "was deleted while it")
	}},
	{"an object that must go first is forbidden by the project", func(d difference) bool {
		steps := []history.Step{d.state}
		// That hold outlasts the restriction if the Application was deleted under it.
		if strings.Contains(d.item.Detail, "when that app was deleted") {
			steps = d.steps
		}
		return d.blocksOthers && d.item.Is("hold/project") && d.anyAbove(func(app history.App) bool {
			return slices.ContainsFunc(steps, func(step history.Step) bool { return restricts(step.Projects[app.Project]) })
		})
	}},
	{"the live Application is pinned to an older commit by hand", func(d difference) bool {
		return d.Declared && d.item.Action == "" && d.anyAbove(func(app history.App) bool { return d.state.Apps[app.Name].LivePin > 0 })
	}},
	{"Git pins an app, and its parent has not applied the pin", func(d difference) bool {
		return d.Declared && d.item.Action == "" && d.anyAbove(func(app history.App) bool {
			application, found := d.twin[app.Name]
			return found && app.Pin > 0 && application.Field("spec.source.targetRevision") == ""
		})
	}},
	{"an object was deployed only because a pin was not applied yet", func(d difference) bool {
		// No app is above an object that Git, with its pins, has never declared.
		return d.HiddenByPin && len(d.Above) == 0 && d.item.Action == "" && d.inArgo.Unstructured != nil && d.isOrphan()
	}},
	{"an unreadable app", func(d difference) bool {
		// What an app drops is not seen while one above it is unreadable.
		unseen := d.item.Action == "" || d.item.Is("keep/claimed") && strings.Contains(d.item.Detail, "cannot be read now")
		return d.item.Is("wait/unreadable") && (len(d.state.Where(d.isBroken)) > 0 || d.namesUnrenderableApp()) || unseen && d.anyAbove(d.isBroken)
	}},
	{"an object enters Git and leaves it again while unwind cannot read its app", func(d difference) bool {
		return len(d.Above) > 0 && !d.Readable && !d.Declared && d.item.Action == "" && d.isOrphan()
	}},
}

// explain gives the row that accepts a difference, or "".
func explain(d difference) string {
	for _, r := range rows {
		if r.applies(d) {
			return r.row
		}
	}
	// What unwind spared for one reason can come back to Git, stay protected whatever becomes of its app, or meet the next hindrance.
	if d.Declared || d.wasProtected && d.item.Is("keep/protected") || d.waitsForArgoCD() && d.anyAbove(d.isHindered) {
		return d.earlier
	}
	return ""
}

// had reports whether Git gives the object an option, or unwind's twin still has one that Git has taken off.
func (d difference) had(option string) bool {
	return slices.Contains(d.Options, option) || d.twin[d.name].hasOption(option)
}

// wentInCascade reports whether Git has removed the object's app, or the one whose tracking it last had in Argo CD's twin.
func (d difference) wentInCascade() bool {
	return d.AppRemoved || d.Moved && d.inArgo.Unstructured != nil && d.hasLeftGit(d.inArgo.manager())
}

// hasLeftGit takes the name of an Application of either twin.
func (d difference) hasLeftGit(application string) bool {
	_, declared := d.state.Apps[application[strings.LastIndex(application, "-")+1:]]
	return !declared
}

func (d difference) anyAbove(holds func(history.App) bool) bool {
	return slices.ContainsFunc(d.Above, holds)
}

// isOrphan reports whether a person can find the object, or a live Application that still manages it, among the orphans.
func (d difference) isOrphan() bool {
	orphans := d.orphans()
	isListed := func(o live) bool {
		item, _ := orphans.Find(o.Object)
		return item.Is("hold/orphan")
	}
	object := d.twin[d.name]
	return isListed(object) || slices.ContainsFunc(slices.Collect(maps.Values(d.twin)), func(app live) bool {
		return app.GetName() == object.manager() && isListed(app)
	})
}

func (d difference) waitsForArgoCD() bool {
	return d.item.Is("wait/argocd-behind") || d.item.Is("wait/replacement") || d.item.Is("wait/sync-window") || d.item.Is("hold/project")
}

func (d difference) hasWindows() bool {
	closes := func(app history.App) bool { return len(d.state.Projects[app.Project].Windows) > 0 }
	return d.anyAbove(closes) || d.IsApp && closes(d.App)
}

func (d difference) isHindered(app history.App) bool {
	_, declared := d.state.Apps[app.Name]
	return declared && !d.state.Unhindered(app.Name)
}

// canBeCompared reports whether Argo CD is sure to compare an app with the newest commit.
func (d difference) canBeCompared(app history.App) bool {
	application, exists := d.twin[app.Name]
	project := d.state.Projects[app.Project]
	return exists && app.Set == nil && !application.skipped() && application.Field("spec.source.targetRevision") == "" &&
		!d.state.RepoServerDown && !d.isBroken(app) && !project.ForbidsNamespace && !project.NeedsSignature
}

func (d difference) isBroken(app history.App) bool { return d.state.Folders[app.Folder].Broken }

func (d difference) cannotBeRendered(app history.App) bool {
	_, hasFolder := d.state.Folders[app.Folder]
	application := d.twin[app.Name]
	return !hasFolder || d.isBroken(app) || d.state.RepoServerDown || application.has("ComparisonError") || application.has("InvalidSpecError")
}

// namesUnrenderableApp reports whether the app that unwind cannot read has lost its folder, while a pinned parent still declares it.
func (d difference) namesUnrenderableApp() bool {
	named := unreadApp.FindStringSubmatch(d.item.Detail)
	if named == nil {
		return false
	}
	past := d.pastOf(named[1])
	_, hasFolder := d.state.Folders[past.App.Folder]
	return past.Declared && !hasFolder
}

func syncIsUnfinished(app live) bool {
	return app.Operation != nil || slices.Contains([]string{"Failed", "Error"}, app.Status.OperationState.Phase)
}

// checkRowsAreDocumented fails unless users are told of each accepted difference, and why.
func checkRowsAreDocumented(t *testing.T) {
	root, err := controlplane.Checkout()
	must(t, err)
	page, err := os.ReadFile(filepath.Join(root, "docs", "safety.md"))
	must(t, err)
	_, section, _ := strings.Cut(string(page), differencesHeading)
	section, _, _ = strings.Cut(section, "\n## ")
	reasons := map[string]string{}
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); len(cells) == 6 {
			reasons[strings.TrimSpace(cells[1])] = strings.TrimSpace(cells[4])
		}
	}
	for _, r := range rows {
		if reasons[r.row] == "" {
			t.Errorf("docs/safety.md has no row %q, with a reason, under %q", r.row, differencesHeading)
		}
	}
}
