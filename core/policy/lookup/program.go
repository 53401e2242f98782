package lookup

import (
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
)

// systemBin is known by its name: nothing is gained by asking how the system's own folder is reached.
const systemBin = "/usr/bin"

// Program is what a command's first word stands for. Calls share one, so it is never changed.
type Program struct {
	Name    string // the word's last part
	OnPath  bool   // found in an absolute folder of PATH
	Spelled string // where it was found, as PATH or the command spells it
	Path    string // the same with the folder's links followed; empty if there is no such program
	Real    string // with every link followed
	Stamp   exchange.Stamp
}

// Search is a program's name, and the PATH and the folder from which it is looked for.
type Search struct{ Name, Path, Dir string }

// Find looks a command word up the way a shell would.
func (f *Files) Find(s Search) *Program {
	found := f.programs[s]
	if found == nil {
		found = f.search(s)
		f.programs[s] = found
	}
	return found
}

func (f *Files) search(s Search) *Program {
	if folder, name := path.Split(s.Name); folder != "" {
		return f.executable(s.Dir, folder, name)
	}
	if s.Name == "" || len(s.Name) > maxName || s.Path == "" {
		return &Program{Name: s.Name}
	}
	for folder := range strings.SplitSeq(s.Path, ":") {
		if folder == "~" || strings.HasPrefix(folder, "~/") { // bash expands these
			folder = f.Machine.Home + folder[1:]
		}
		if f.Spend(1, s.Name) && f.mayHold(folder, s.Name) {
			if found := f.executable(s.Dir, folder, s.Name); found.Path != "" {
				found.OnPath = path.IsAbs(folder)
				return found
			}
		}
		if f.failure != nil {
			break
		}
	}
	return &Program{Name: s.Name}
}

// mayHold rules out most folders of PATH with one question each, however deep they are.
func (f *Files) mayHold(folder, name string) bool {
	return folder == systemBin || !path.IsAbs(folder) || strings.HasPrefix(folder, ownFolder) || f.lstat(folder+"/"+name).Kind != pathname.Missing
}

func (f *Files) executable(dir, folder, name string) *Program {
	realFolder, file := systemBin, exchange.File{Kind: pathname.Folder}
	if !samePath(folder, systemBin) {
		realFolder, file = f.Resolve(dir, folder)
	}
	if file.Kind != pathname.Folder {
		return &Program{Name: name}
	}
	target, file := f.Resolve(realFolder, name)
	if file.Kind != pathname.Regular || !file.Exec {
		return &Program{Name: name}
	}
	found := &Program{Name: name, Path: pathname.Join(realFolder, name), Real: target, Stamp: file.Stamp}
	found.Spelled = found.Path
	if path.IsAbs(folder) && !strings.Contains(folder, "..") {
		found.Spelled = path.Join(folder, name)
	}
	return found
}

// SystemFile reports whether a path belongs to the operating system, so that its stamp is enough to pin it.
func SystemFile(file string) bool {
	return slices.Contains([]string{"/usr/bin", "/bin", "/usr/sbin", "/sbin"}, pathname.Parent(file))
}
