package preset

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
)

// Past these limits a call asks.
const (
	maxEntries   = 50_000  // paths looked at for one call
	maxTextBytes = 1 << 20 // an ignore file, a git config or a jq filter
)

var errTooMany = errors.New("there are too many files to check for credentials; name a narrower folder")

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
		dir, err := c.admit(use.git.dir.Path)
		if err != nil {
			return refuse(use.git.dir.Arg, err.Error())
		}
		c.Dir = dir
	}
	for _, r := range use.Reads {
		if err := c.read(r); err != nil {
			return refuse(r.Arg, err.Error())
		}
	}
	if use.git != nil {
		if err := c.repository(use.git); err != nil {
			return refuse(-1, err.Error())
		}
	}
	return nil
}

type confiner struct {
	Site
	search search
	named  string          // the searched folder as written, after the working folder
	seen   int             // paths looked at so far
	walked map[string]bool // folders reached through links
}

func (c *confiner) read(r Read) error {
	if !r.Glob {
		return c.file(r.Path, r.Access)
	}
	if strings.Contains(r.Path, "**") {
		return errors.New("** searches every folder in some shells")
	}
	glob := pathname.Glob{Open: c.openFolder, Visit: func(m pathname.Match) error {
		switch match := m.Folder + m.Name; {
		case r.Access == Nothing:
			return fmt.Errorf("the shell would replace this pattern with file names such as %s; quote it", match)
		case match[0] == '-' || match[0] == '+':
			return fmt.Errorf("the pattern matches %s, which would be taken for a flag", match)
		default:
			return c.file(match, r.Access)
		}
	}}
	if err := glob.Expand(c.Dir, r.Path); err != nil || r.Access == Nothing {
		return err
	}
	// A pattern that matches nothing is passed on as it is.
	return c.file(pathname.Unescape(r.Path), r.Access)
}

// openFolder lists a folder for a glob, which may not look outside the project.
func (c *confiner) openFolder(dir, folder string) (string, []pathname.Entry, error) {
	dir, err := c.resolve(dir, folder)
	if err != nil {
		return "", nil, err
	}
	if !pathname.Within(dir, c.Root) {
		return "", nil, fmt.Errorf("the pattern looks in %s, outside the project", dir)
	}
	entries, err := c.list(dir)
	return dir, entries, cmp.Or(err, c.spend(1))
}

func (c *confiner) file(name string, access Access) error {
	if (access == Content || access == Tree) && (name == "/dev/null" || name == "/dev/stdin") {
		return nil
	}
	target, err := c.admit(name)
	switch {
	case err != nil || access <= Names:
		return err
	case access == Tree:
		return c.tree(name, target)
	case access == filter:
		text, err := c.text(target)
		if err == nil && (name == "-" || !jqIsClosed(text)) {
			err = fmt.Errorf("the jq filter in %s %s", name, jqOpen)
		}
		return err
	}
	return c.content(target)
}

// admit resolves a path that the call names, and refuses it unless it is the project's to show.
func (c *confiner) admit(name string) (string, error) {
	if c.Root == "" {
		return "", errors.New("the working folder is not a project: it holds the user's home, credentials or system files")
	}
	target, err := c.resolve(c.Dir, name)
	switch {
	case err != nil:
		return "", err
	case !pathname.Within(target, c.Root):
		return "", fmt.Errorf("%s leads outside the project", name)
	case c.protects(target):
		return "", fmt.Errorf("%s belongs to the approval gateway", name)
	case c.credential(target) || !strings.HasSuffix(target, name) && Credential(name):
		return "", fmt.Errorf("%s may hold credentials", name)
	}
	return target, nil
}

// credential lets a folder keep a name such as secrets: its files are judged one by one.
func (c *confiner) credential(target string) bool {
	if !Credential(target) {
		return false
	}
	return !isFolder(target) || credentialFolder(target)
}

func (c *confiner) protects(target string) bool {
	return slices.ContainsFunc(c.Protected, func(p string) bool { return pathname.Within(fold(target), fold(p)) })
}

// content refuses the one credential that its name does not give away: a git config with a token in it.
func (c *confiner) content(target string) error {
	if name := fold(target); !strings.HasPrefix(path.Base(name), "config") || !strings.Contains(name, ".git/") {
		return nil
	}
	text, err := c.text(target)
	if err == nil && holdsToken(text) {
		err = fmt.Errorf("%s holds a password or a token", c.show(target))
	}
	return err
}

func (c *confiner) resolve(dir, name string) (string, error) {
	target, _, err := pathname.Resolve(dir, name, c.look)
	if errors.Is(err, pathname.ErrLoop) {
		err = fmt.Errorf("cannot follow the links in %s", name)
	}
	return target, err
}

// look implements pathname.Look.
func (c *confiner) look(name string) (kind pathname.Kind, target string, err error) {
	if pathname.Within(c.Dir, name) {
		return pathname.Folder, "", nil
	}
	if strings.HasPrefix(name, "/proc/") {
		return kind, "", errors.New("paths in /proc differ from one process to the next")
	}
	kind, err = kindOf(name)
	if kind == pathname.Link {
		target, err = os.Readlink(name)
	}
	if err != nil {
		return kind, "", fmt.Errorf("cannot look at %s: %w", c.show(name), err)
	}
	return kind, target, c.spend(1)
}

func isFolder(name string) bool {
	kind, _ := kindOf(name)
	return kind == pathname.Folder
}

func join(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// show shortens a path for a reason.
func (c *confiner) show(target string) string { return strings.TrimPrefix(target, c.Dir+"/") }

func (c *confiner) spend(n int) error {
	c.seen += n
	if c.seen > maxEntries {
		return errTooMany
	}
	return nil
}

// list returns a folder's entries in order, and none for anything that is not a folder.
func (c *confiner) list(dir string) ([]pathname.Entry, error) {
	if kind, err := kindOf(dir); kind != pathname.Folder {
		return nil, err
	}
	entries, err := pathname.ReadDir(dir, maxEntries-c.seen+1)
	return entries, cmp.Or(err, c.spend(len(entries)))
}

// text reads a small file; one that is not there is empty.
func (c *confiner) text(name string) (string, error) {
	data, err := c.bytes(name, maxTextBytes)
	return string(data), err
}

func (c *confiner) bytes(name string, limit int64) ([]byte, error) {
	kind, err := kindOf(name)
	if kind == pathname.Missing || kind == pathname.Folder {
		return nil, err
	}
	if kind == pathname.Special {
		return nil, fmt.Errorf("%s is not a plain file", c.show(name))
	}
	data, err := ReadFile(name, limit+1)
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is too large to check", c.show(name))
	}
	return data, err
}
