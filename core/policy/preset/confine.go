package preset

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
)

// Site is where a call runs. Its paths are absolute and hold no links.
type Site struct {
	Root      string   // the project
	Dir       string   // the folder that the call runs in
	Protected []string // files and folders that are never read, even inside the project
	// Getenv reads the environment that the program inherits.
	Getenv func(string) string
}

// Root returns the folder that reading is confined to: the repository, else the working folder, else
// nothing. A folder that holds the user's home or the system's own files is no project.
func Root(repository, cwd, home string) string {
	for _, root := range []string{repository, cwd} {
		switch {
		case root == "", pathname.Within(fold(home), fold(root)), credentialFolder(root):
		case root == "/", root == "/etc", root == "/private/etc", pathname.Within(root, "/proc"), pathname.Within(root, "/sys"), root == "/dev":
		case home != "" && (root == home+"/.config" || root == home+"/.local" || root == home+"/Library"):
		default:
			return root
		}
	}
	return ""
}

// Confine refuses a Use that reaches outside the project or into a credential, as the files are now.
func Confine(site Site, use Use) *Refusal {
	c := confiner{Site: site, search: use.search, walked: map[string]bool{}}
	if use.git != nil {
		c.Dir = c.admit(use.git.dir.Path)
		if c.err != nil {
			return refuse(use.git.dir.Arg, c.err.Error())
		}
	}
	for _, r := range use.Reads {
		c.read(r)
		if c.err != nil {
			return refuse(r.Arg, c.err.Error())
		}
	}
	if use.git != nil {
		c.repository(use.git)
	}
	if c.err != nil {
		return refuse(-1, c.err.Error())
	}
	return nil
}

// A confiner keeps the first reason to refuse, whether a check found it or a file could not be read.
// Nothing takes a reason back, so no check has to pass one on. From then on no folder is listed and no file is read.
type confiner struct {
	Site
	err    error
	search search
	named  string          // the searched folder as written, after the working folder
	seen   int             // paths looked at so far
	walked map[string]bool // folders reached through links
}

// note keeps err, which may be nil, unless there is a reason already.
func (c *confiner) note(err error) { c.err = cmp.Or(c.err, err) }

func (c *confiner) failf(format string, args ...any) { c.note(fmt.Errorf(format, args...)) }

func (c *confiner) read(r Read) {
	switch {
	case !r.Glob:
		c.file(r.Path, r.Access)
	case strings.Contains(r.Path, "**"):
		c.failf("** searches every folder in some shells")
	default:
		c.glob(r)
	}
}

func (c *confiner) glob(r Read) {
	glob := pathname.Glob{Open: c.openFolder, Visit: func(m pathname.Match) error {
		switch match := m.Folder + m.Name; {
		case r.Access == Nothing:
			c.failf("the shell would replace this pattern with file names such as %s; quote it", match)
		case match[0] == '-' || match[0] == '+':
			c.failf("the pattern matches %s, which would be taken for a flag", match)
		default:
			c.file(match, r.Access)
		}
		return c.err
	}}
	c.note(glob.Expand(c.Dir, r.Path))
	if r.Access != Nothing {
		c.file(pathname.Unescape(r.Path), r.Access) // a pattern that matches nothing is passed on as it is
	}
}

// openFolder lists a folder for a glob, which may not look outside the project.
func (c *confiner) openFolder(dir, folder string) (string, []pathname.Entry, error) {
	dir = c.resolve(dir, folder)
	if !pathname.Within(dir, c.Root) {
		c.failf("the pattern looks in %s, outside the project", dir)
	}
	entries := c.list(dir)
	c.note(c.spend(1))
	return dir, entries, c.err
}

func (c *confiner) file(name string, access Access) {
	if (access == Content || access == Tree) && (name == "/dev/null" || name == "/dev/stdin") {
		return
	}
	target := c.admit(name)
	switch {
	case c.err != nil:
	case access == Content:
		c.content(target)
	case access == Tree:
		c.tree(name, target)
	case access == filter && (!jqIsClosed(c.text(target)) || name == "-"):
		c.failf("the jq filter in %s %s", name, jqOpen)
	}
}

// admit resolves a path that the call names, and refuses it unless it is the project's to show.
func (c *confiner) admit(name string) string {
	if c.Root == "" {
		c.failf("the working folder is not a project: it holds the user's home, credentials or system files")
	}
	target := c.resolve(c.Dir, name)
	switch {
	case !pathname.Within(target, c.Root):
		c.failf("%s leads outside the project", name)
	case c.protects(target):
		c.failf("%s belongs to the approval gateway", name)
	case c.credential(target) || !strings.HasSuffix(target, name) && Credential(name):
		c.failf("%s may hold credentials", name)
	}
	return target
}

// credential lets a folder keep a name such as secrets: its files are judged one by one.
func (c *confiner) credential(target string) bool {
	return Credential(target) && (!c.isFolder(target) || credentialFolder(target))
}

func (c *confiner) protects(target string) bool {
	return slices.ContainsFunc(c.Protected, func(p string) bool { return pathname.Within(fold(target), fold(p)) })
}

// content refuses the one credential that its name does not give away: a git config with a token in it.
func (c *confiner) content(target string) {
	name := fold(target)
	if strings.HasPrefix(path.Base(name), "config") && strings.Contains(name, ".git/") && holdsToken(c.text(target)) {
		c.failf("%s holds a password or a token", c.show(target))
	}
}

// show shortens a path for a reason.
func (c *confiner) show(target string) string { return strings.TrimPrefix(target, c.Dir+"/") }
