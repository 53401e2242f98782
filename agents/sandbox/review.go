//go:build linux

package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"approvalbot/agents/toolpath"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// buildFiles are where the tools that run a project's code start from.
const buildFiles = "Makefile makefile GNUmakefile justfile Justfile Taskfile.yml package.json pyproject.toml setup.py Cargo.toml build.rs " +
	"Dockerfile compose.yaml compose.yml docker-compose.yml docker-compose.yaml build.gradle build.gradle.kts pom.xml Rakefile"

// review is what the inside has had a hand in, of a command that would run outside.
type review struct {
	// runsProject means that it may run code from a folder that the inside can write.
	runsProject bool
	// entries are the files that such code would start from, as they are now.
	entries []version
	// changed are the files that were written while a sandbox ran, entries first. It is empty unless runsProject.
	changed []string
	// links are the arguments that lead out of the project through a link in it.
	links []string
}

// version changes when a file is written or replaced. No program can set the time in it.
type version struct {
	path    string
	changed int64
}

func versionOf(path string, info fs.FileInfo) version {
	return version{path, info.Sys().(*syscall.Stat_t).Ctim.Nano()}
}

func (p *plan) inWorkspace(path string) bool {
	return slices.ContainsFunc(p.workspace, func(dir string) bool { return pathname.Within(path, dir) })
}

// callsOf returns the words of each program that a command starts. It is complete if nothing is left to be known when the command runs.
func callsOf(command exchange.Command) (calls [][]string, complete bool) {
	plan := shell.ReadText(command.Display())
	complete = len(plan.Gaps) == 0
	for _, call := range plan.Calls {
		complete = complete && len(call.Env) == 0
		if call.Role != shell.Runs || len(call.Words) == 0 {
			complete = complete && (len(call.Words) == 0 || !strings.Contains(call.Words[0].Text, "/"))
			continue
		}
		words := shell.Texts(call.Words)
		calls = append(calls, words)
		// After a cd, a relative path would be looked up in the wrong folder.
		complete = complete && words[0] != "cd"
	}
	return calls, complete
}

func (l *launcher) review(command exchange.Command) (r review) {
	p := l.plan
	calls, complete := callsOf(command)
	// An override such as GIT_CONFIG_GLOBAL or LD_PRELOAD makes any program run a file.
	r.runsProject = !complete || len(command.Env) > 0
	var names []string
	for _, argv := range calls {
		name := filepath.Base(argv[0])
		r.runsProject = r.runsProject || !programs.RunsOnlyItself(name, argv[1:]) || slices.Contains([]string{"git", "gh", "glab"}, name) && p.project.hasHooks()
		if program := trace(toolpath.Absolute(command.Cwd, argv[0])); strings.Contains(argv[0], "/") && (p.steered(program) || p.inWorkspace(program.real)) {
			r.runsProject = true
		}
		names = append(names, argv...)
	}
	for _, name := range names {
		_, value, _ := strings.Cut(name, "=")
		for _, path := range []string{name, value} {
			if route := trace(toolpath.Absolute(command.Cwd, strings.TrimPrefix(path, "@"))); p.steered(route) && !p.inWorkspace(route.real) {
				r.links = append(r.links, path+" leads to "+shorten(route.real, p.home))
			}
		}
	}
	if !r.runsProject {
		return r
	}
	for _, name := range append(names, strings.Fields(buildFiles)...) {
		path := trace(toolpath.Absolute(command.Cwd, name)).real
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && p.inWorkspace(path) {
			r.entries = append(r.entries, versionOf(path, info))
		}
	}
	r.changed = l.changedInside(r.entries)
	return r
}

// changedInside lists the files that were last written while a sandbox ran. Any of them could be loaded by code that runs the project.
func (l *launcher) changedInside(first []version) (changed []string) {
	own := l.cleanup.open.Visit
	during := own.all()
	during[own.Start] = noEnd
	seen := map[string]bool{}
	add := func(v version) {
		if during.cover(v.changed) && !seen[v.path] {
			seen[v.path] = true
			changed = append(changed, strings.TrimPrefix(v.path, l.plan.project.root+"/"))
		}
	}
	for _, v := range first {
		add(v)
	}
	entries := len(changed)
	for _, root := range l.plan.workspace {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				changed = append(changed, path) // what cannot be looked at may have changed
			case path == l.plan.project.gitDir:
				return fs.SkipDir
			case !entry.IsDir():
				if info, err := entry.Info(); err == nil {
					add(versionOf(path, info))
				}
			}
			return nil
		})
	}
	slices.SortStableFunc(changed[entries:], func(a, b string) int { return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")) })
	return changed
}

func (p project) hasHooks() bool {
	return slices.ContainsFunc(p.hookDirs, func(dir string) bool {
		entries, _ := os.ReadDir(dir) // the folder need not exist
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !strings.HasSuffix(entry.Name(), ".sample") })
	})
}

// warning is what the card must say, or "". With one, no grant allows the command and none is offered:
// the inside could change the project's code in the moment between a grant's check and the start.
func (r review) warning(takesInput bool) string {
	var sentences []string
	switch {
	case len(r.changed) > 0:
		sentences = append(sentences, fmt.Sprintf("It may run code that was changed inside the sandbox: %s.", sample(r.changed)))
	case r.runsProject:
		sentences = append(sentences, "It may run the project's own code.")
	}
	if len(r.links) > 0 {
		sentences = append(sentences, fmt.Sprintf("Through a link, %s.", sample(r.links)))
	}
	if takesInput {
		sentences = append(sentences, "It reads input from the sandbox, which is not shown here.")
	}
	return strings.Join(sentences, " ")
}
