package render

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"unwind/engine/model"
	"unwind/test/servers"
)

func TestRevisions(t *testing.T) {
	f := setUp(t, tree{"a.yaml": configMap("v100")})
	first := f.Git("rev-parse", "HEAD")
	f.Git("tag", "--annotate", "--message", "Release", "v1.0.0")
	for _, version := range []string{"1.10.0", "1.9.0", "2.0.0-rc.1"} {
		f.Commit(version, tree{"a.yaml": configMap("v" + strings.ReplaceAll(version, ".", ""))})
		f.Git("tag", version)
	}
	f.Git("branch", "release/old", first)
	f.Git("update-ref", "refs/pull/7/merge", f.Commit("Propose", tree{"a.yaml": configMap("proposed")}))
	f.Git("reset", "--hard", "HEAD~1")
	f.Commit("Go on", tree{"a.yaml": configMap("head")})
	for _, url := range []string{f.Dir, servers.Serve(t, servers.SmartHTTP(t, f.Dir)).URL + servers.RepoPath} {
		at := func(revision string) model.RenderRequest {
			return f.app(model.Source{RepoURL: url, Path: ".", Revision: revision})
		}
		f.access.Previews = nil
		for _, c := range [][2]string{
			{first[:7], "v100"}, {first, "v100"}, {"", "head"}, {"HEAD", "head"}, {"main", "head"}, {"refs/heads/main", "head"},
			{"release/old", "v100"}, {"v1.0.0", "v100"}, {"refs/tags/1.9.0", "v190"}, {"1.*", "v1100"}, {">=1.0.0 <1.10.0", "v190"},
			{">=2.0.0-0", "v200-rc1"}, {"refs/pull/7/merge", "proposed"},
		} {
			f.want(at(c[0]), c[1])
		}
		if resolved := f.render(at("v1.0.0")).Revisions[0].Resolved; resolved != first {
			t.Errorf("an annotated tag resolved to %s, not to its commit", resolved)
		}
		for _, revision := range []string{"3.*", "gone", "HEAD~1", "abcdef0", strings.Repeat("a", 40)} {
			f.wantError(at(revision), "not found")
		}
		for preview, want := range map[string]string{"refs/pull/7/merge": "proposed", "HEAD~2": "v190", "main^^~1": "v1100"} {
			f.access.Previews = []model.Preview{{RepoURL: url, Branch: "main", Revision: preview}}
			f.want(at(""), want)
			f.want(at("refs/heads/main"), want)
			f.want(at("release/old"), "v100")
		}
	}
}

func TestAncestryAndCommits(t *testing.T) {
	f := setUp(t, tree{"a.yaml": configMap("a")})
	start, second := f.Git("rev-parse", "HEAD"), f.Commit("Second\n\nWith a body.", nil)
	f.Git("checkout", "-b", "side", start)
	side := f.Commit("Side", nil)
	f.Git("checkout", "main")
	f.Git("merge", "--no-ff", "--message", "Merge", "side")
	head := f.Commit("Last", nil)
	reader, repo := f.renderer.Read(f.access), model.Repo{URL: f.Dir}
	for pair, want := range map[[2]string]bool{
		{head, head}: true, {head, side}: true, {head, start}: true, {second, head}: false, {second, side}: false, {head, strings.Repeat("1", 40)}: false,
	} {
		if got, err := reader.Contains(t.Context(), repo, pair[0], pair[1]); got != want || err != nil {
			t.Errorf("Contains%v = %v, %v", pair, got, err)
		}
	}
	for _, c := range []struct {
		from  string
		limit int
		want  string
	}{{start, 9, "[Second Merge Last]"}, {start, 2, "[Merge Last]"}, {"", 9, "[Last]"}, {head, 9, "[]"}} {
		commits, err := reader.Commits(t.Context(), repo, c.from, head, c.limit)
		var got []string
		for _, commit := range commits {
			got = append(got, commit.Subject)
		}
		if fmt.Sprint(got) != c.want || err != nil {
			t.Errorf("got %v, %v; want %s", got, err, c.want)
		}
	}
}

func TestCheckoutsAsCIMakesThem(t *testing.T) {
	f := setUp(t, tree{"a.yaml": configMap("old")})
	old := f.Git("rev-parse", "HEAD")
	f.Commit("Change", tree{"a.yaml": configMap("new")})
	shallow, linked, shared := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b"), filepath.Join(t.TempDir(), "c")
	f.Git("clone", "--depth=1", "file://"+f.Dir, shallow)
	f.Git("worktree", "add", "--detach", linked, old)
	f.Git("clone", "--bare", "--shared", f.Dir, shared)
	f.access.LocalRepos = []string{shallow, linked, shared}
	f.want(f.app(model.Source{RepoURL: shallow, Path: ".", Revision: "origin/main"}), "new")
	f.want(f.app(model.Source{RepoURL: linked, Path: "."}), "old")
	f.want(f.app(model.Source{RepoURL: linked, Path: ".", Revision: "main"}), "new")
	f.want(f.app(model.Source{RepoURL: shared, Path: "."}), "new")
	if found, err := f.renderer.Read(f.access).Contains(t.Context(), model.Repo{URL: shallow}, "HEAD", old); found || err != nil {
		t.Error(found, err)
	}
}

func TestFindRemovals(t *testing.T) {
	application := func(name string) string {
		return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: " + name + "\n"
	}
	f := setUp(t, tree{
		"apps/deleted.yaml": application("deleted"), "apps/commented.yaml": application("commented"), "apps/moved.yaml": application("moved"),
		"apps/twice.yaml": application("twice"), "apps/elsewhere.yaml": application("elsewhere") + "  namespace: other\n",
		"teams/generated/a.yaml": configMap("a"), "deleted/a.yaml": configMap("a"), "root/values.yaml": "apps:\n  listed: {}\n  listed-too: {}\n",
	})
	f.Commit("Delete", tree{"apps/deleted.yaml": servers.Remove, "apps/twice.yaml": servers.Remove, "apps/elsewhere.yaml": servers.Remove})
	f.Commit("Comment out", tree{"apps/commented.yaml": "# " + strings.ReplaceAll(application("commented"), "\n", "\n# "), "apps/twice.yaml": application("twice")})
	f.Commit("Move", tree{"apps/moved.yaml": servers.Remove, "new/moved.yaml": application("moved"), "apps/twice.yaml": servers.Remove})
	f.Commit("Drop directories", tree{"teams": servers.Remove, "deleted": servers.Remove})
	f.Commit("Unlist", tree{"root/values.yaml": "apps:\n  # listed: {}\n  listed-too: {}\n"})
	want := map[string]string{"deleted": "Delete", "commented": "Comment out", "twice": "Move", "generated": "Drop directories",
		"listed": "Unlist", "moved": "", "elsewhere": "", "never": ""}
	var wanted []model.Ref
	for name := range want {
		wanted = append(wanted, model.Ref{Cluster: "c", GroupKind: model.KindApplication, Namespace: "argocd", Name: name})
	}
	found, err := f.renderer.Read(f.access).(*reader).FindRemovals(t.Context(), model.Repo{URL: f.Dir}, "main", wanted)
	if err != nil {
		t.Fatal(err)
	}
	for _, ref := range wanted {
		if got := found[ref]; got.Subject != want[ref.Name] || (got.Subject != "" && got.Author != "Test Author") {
			t.Errorf("%s: got %+v, want %q", ref.Name, got, want[ref.Name])
		}
	}
}
