package effect

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// site is where a call works.
type site struct {
	Files   *lookup.Files
	Project lookup.Project
}

// file is a path that a call may name. Its real path is empty if only the shell will know it.
type file struct{ written, real string }

// checkoutOf returns the top of the project's checkout that holds a path, or "". A folder
// such as the home folder is no project, so nothing is inside it.
func (s site) checkoutOf(name string) string {
	if s.readingRoot(s.Project.Top, "") == "" {
		return ""
	}
	return s.Files.CheckoutOf(s.Project, name)
}

func (s site) inProject(name string) bool { return s.checkoutOf(name) != "" }

// kind is the type of file that an absolute path leads to.
func (s site) kind(name string) pathname.Kind {
	_, info := s.Files.Resolve("/", name)
	return info.Kind
}

// readingRoot is the first of two folders that can be a project, or "".
func (s site) readingRoot(repository, cwd string) string {
	home := s.Files.Machine.Home
	if path.IsAbs(home) {
		home, _ = s.Files.Resolve("/", home)
	}
	return preset.Root(repository, cwd, home)
}

// relative leaves out the folders above the project, unless they are credentials themselves.
func (s site) relative(name string) string {
	if pathname.Within(name, s.Project.Top) && !Sensitive(s.Project.Top+"/file") {
		return strings.TrimPrefix(name[len(s.Project.Top):], "/")
	}
	return name
}

// show is a path as a person would write it.
func (s site) show(name string) string {
	home := s.Files.Machine.Home
	name = cmp.Or(s.relative(name), name)
	if home != "/" && pathname.Within(name, home) {
		name = "~" + name[len(home):]
	}
	return advice.Brief(name)
}

// fileStake says what is at stake in one use of a file, if anything is.
func (s site) fileStake(f file, use programs.Use) (programs.Risk, string) {
	name := cmp.Or(f.real, f.written)
	verb := [...]string{programs.Reads: "Reads ", programs.Writes: "Changes ", programs.Deletes: "Removes "}[use]
	switch {
	case f.real != "" && (isStream(f.written) || s.Files.Scratch(s.Project, f.real)):
	case use == programs.Writes && s.Files.Scratch(s.Project, f.real+"/file"): // it puts a file in /tmp itself
	case s.credential(f):
		return programs.Credential, verb + s.show(f.written) + ", which may hold credentials"
	case use == programs.Reads || f.real == "":
	case Sensitive(s.relative(name) + "/"):
		return programs.System, verb + s.show(name) + ", where git keeps the history and its own settings"
	case !s.inProject(name) && s.Files.AgentFolder(name, true) == "":
		return programs.System, verb + s.show(name) + ", outside the project"
	}
	return programs.NoRisk, ""
}

// credential lets a folder keep a name such as secrets: its files are judged one by one.
func (s site) credential(f file) bool {
	if f.real == "" {
		return preset.Credential(f.written)
	}
	name, written := s.relative(f.real), s.relative(f.written)
	if s.kind(f.real) == pathname.Folder {
		name, written = name+"/any.file", written+"/any.file"
	}
	return preset.Credential(name) || preset.Credential(written)
}

func isStream(name string) bool {
	return slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/tty"}, name) || strings.HasPrefix(name, "/dev/fd/")
}

// wordOf returns the part of an argument that the table of programs takes for a path.
func wordOf(c *shell.Call, p programs.Path) shell.Word {
	if p.Arg < 0 || p.Arg >= len(c.Args()) {
		return shell.Word{Text: p.Text, Span: c.Span}
	}
	w := c.Args()[p.Arg]
	before := strings.TrimSuffix(w.Text, p.Text)
	w.Text, w.Pattern = p.Text, strings.TrimPrefix(w.Pattern, before)
	return w
}

// named yields the files that a word of a call may name.
func (e *Command) named(c *shell.Call, w shell.Word) iter.Seq[file] {
	return func(yield func(file) bool) {
		for _, choice := range e.Choices(w) {
			for _, d := range c.At.Dirs {
				for _, f := range e.expand(d.Real, c.At.Lost, choice) {
					if !yield(f) {
						return
					}
				}
			}
		}
	}
}

// expand returns what a word with no braces names from dir. A wildcard yields its matches, and itself too.
func (e *Command) expand(dir string, lost bool, w shell.Word) []file {
	name := w.Text
	if !w.Literal() {
		name = pathname.Unescape(w.Pattern)
	}
	if rest, ok := strings.CutPrefix(name, "~/"); ok && !w.Literal() {
		name = e.Files.Machine.Home + "/" + rest // as in of=~/disk.img
	}
	open := w.Expands&shell.Variable != 0
	if name == "" || open && name[0] == '*' || lost && !path.IsAbs(name) {
		return []file{{written: name}}
	}
	resolved, _ := e.Files.Resolve(dir, name)
	files := []file{{pathname.Join(dir, name), resolved}}
	if w.Expands&shell.Globbed != 0 && !open {
		dotted := strings.HasPrefix(pathname.Base(name), ".")
		e.Files.Glob(dir, w.Pattern, func(match string) {
			if dotted || !strings.HasPrefix(pathname.Base(match), ".") {
				files = append(files, file{match, match})
			}
		})
	}
	return files
}
