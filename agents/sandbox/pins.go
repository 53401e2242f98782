//go:build linux

package sandbox

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/agents/sandbox/guard"
	"approvalbot/agents/toolpath"
	"approvalbot/core/policy/pathname"
)

// pin guards a path, the links on the way to it, and where they lead.
func (p *plan) pin(path string) {
	r := trace(path)
	p.pinned = slices.AppendSeq(p.pinned, maps.Keys(r.links))
	p.pinned = append(p.pinned, r.real)
}

// pinTree is pin for a folder of settings and for the links in it, such as a hook that is a link to one of the project's scripts.
func (p *plan) pinTree(path string) {
	p.pin(path)
	_ = filepath.WalkDir(trace(path).real, func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil: // most settings do not exist
		case entry.IsDir() && slices.Contains([]string{"node_modules", "worktrees", ".direnv"}, entry.Name()):
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0:
			p.pin(name)
		}
		return nil
	})
}

// pinSettings guards what the guard's own names would miss: the settings of the folders that
// the user works in, wherever their links lead, and the files that git's config names.
func (p *plan) pinSettings(settings []gitSetting) {
	for dir := p.project.cwd; pathname.Within(dir, p.project.root); dir = filepath.Dir(dir) {
		for _, name := range guard.Settings {
			p.pinTree(filepath.Join(dir, name))
		}
	}
	if p.project.gitDir != p.project.root+"/.git" {
		p.pin(p.project.root + "/.git")
	}
	// The hooks are also mounted read-only, which keeps their modes. The guard already knows their name.
	hooks := p.project.gitDir + "/hooks"
	p.project.hookDirs = []string{hooks}
	if info, err := os.Lstat(hooks); err == nil {
		p.pinTree(hooks)
		if info.IsDir() {
			p.mounts[hooks] = mount{access: readOnly}
		}
	}
	for _, s := range settings {
		value := toolpath.ExpandHome(s.value, p.home)
		if !pathname.Within(trace(s.file).real, p.project.gitDir) {
			p.pin(s.file)
		}
		switch {
		case s.key == "core.hookspath":
			dir := toolpath.Absolute(p.project.root, value)
			p.pinTree(dir)
			p.offer(dir, readOnly)
			p.project.hookDirs = append(p.project.hookDirs, dir)
		case strings.HasPrefix(s.key, "include") && strings.HasSuffix(s.key, ".path"):
			p.pin(toolpath.Absolute(filepath.Dir(s.file), value))
		case runsUnasked(s.key):
			for word := range strings.FieldsSeq(value) {
				script := toolpath.Absolute(p.project.root, strings.Trim(word, `!"';`))
				if info, err := os.Stat(script); err == nil && info.Mode().IsRegular() {
					p.pin(script)
				}
			}
		}
	}
}

// runsUnasked reports whether git runs the command in a setting in the course of its ordinary work.
func runsUnasked(key string) bool {
	last := key[strings.LastIndexByte(key, '.')+1:]
	return slices.Contains(strings.Fields("fsmonitor clean smudge process textconv command external driver pager editor sshcommand helper program"), last)
}
