package lookup

import (
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
)

// Project is a repository as it is checked out in one place, or else a folder that is in no repository.
type Project struct {
	// Top is the top folder of this checkout. A submodule is part of the checkout around it.
	Top string
	// Name is the same for every worktree of a repository: the top of its main one. Grants and team rules go by it.
	Name       string
	Repository bool
}

// Project returns the project that holds dir, which has no links in it. A repository of dotfiles does
// not make one project of the whole home folder.
func (f *Files) Project(dir string) Project {
	project, known := f.projects[dir]
	if !known {
		project = f.findProject(dir)
		f.projects[dir] = project
	}
	return project
}

func (f *Files) findProject(dir string) Project {
	project := Project{Top: dir, Name: dir}
	for up := dir; up != "/" && !samePath(up, f.Machine.Home) && f.Spend(1, dir); up = pathname.Parent(up) {
		kind := f.lstat(up + "/.git").Kind
		if kind == pathname.Missing {
			continue
		}
		if home, _ := f.Resolve("/", f.Machine.Home); home == up {
			break
		}
		project = Project{Top: up, Name: up, Repository: true}
		if kind != pathname.Regular {
			break
		}
		checkout := remembered(f, f.facts.Checkouts, up, exchange.Host.Checkout)
		if checkout.WorktreeOf != "" {
			project.Name = checkout.WorktreeOf
		}
		if !checkout.Submodule {
			break
		}
	}
	return project
}

// Canonical returns the path that a folder has in the main worktree of its repository.
func (f *Files) Canonical(dir string) string {
	project := f.Project(dir)
	return project.Name + dir[len(project.Top):]
}

// CheckoutOf returns the top of the checkout of a project that holds a path, or "" if none does.
func (f *Files) CheckoutOf(project Project, name string) string {
	if pathname.Within(name, project.Top) {
		return project.Top
	}
	if !project.Repository {
		return ""
	}
	if other := f.Project(name); other.Repository && other.Name == project.Name {
		return other.Top
	}
	return ""
}

// AgentFolder returns the folder of the agent's own working files that holds a path, or "".
func (f *Files) AgentFolder(name string, writing bool) string {
	folders := f.Machine.Writable
	if !writing {
		folders = slices.Concat(folders, f.Machine.Readable)
	}
	for _, folder := range folders {
		if !path.IsAbs(folder) {
			continue
		}
		if resolved, _ := f.Resolve("/", folder); pathname.Within(name, resolved) {
			return resolved
		}
	}
	return ""
}

// Scratch reports whether a path is a temporary file that is nobody's work. The temporary folders themselves
// are not, and neither is a folder in them that holds the project or the user's home.
func (f *Files) Scratch(project Project, name string) bool {
	for _, temp := range []string{"/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/private/var/tmp", "/private/var/folders"} {
		rest, below := strings.CutPrefix(name, temp+"/")
		if !below {
			continue
		}
		first, _, _ := strings.Cut(rest, "/")
		own := temp + "/" + first
		return strings.Trim(first, "*.") != "" && !pathname.Within(project.Top, own) && !pathname.Within(f.Machine.Home, own)
	}
	return false
}
