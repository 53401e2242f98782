package policy

import (
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
)

// systemBin is known by its name: nothing is gained by asking how the system's own folder is reached.
const systemBin = "/usr/bin"

// fewCalls is how many calls a command can have before its repeated lookups are worth keeping.
const fewCalls = 16

// program is what a command's first word stands for.
type program struct {
	name    string // the word's last part
	builtin bool   // the shell runs it itself
	onPath  bool   // found in an absolute folder of PATH
	spelled string // where it was found, as PATH or the command spells it
	path    string // the same with the folder's links followed; empty if there is none
	real    string // with every link followed
	stamp   Stamp
}

// lookup is a name, and the PATH and the folder from which it is looked for.
type lookup struct{ name, search, dir string }

// find looks a command word up the way a shell would.
func (p *plan) find(q lookup) program {
	if len(p.calls) <= fewCalls {
		return p.lookUp(q)
	}
	found, seen := p.found[q]
	if !seen {
		found = p.lookUp(q)
		put(&p.found, q, found)
	}
	return found
}

func (f *files) lookUp(q lookup) program {
	if folder, name := path.Split(q.name); folder != "" {
		return f.executable(q.dir, folder, name)
	}
	if q.name == "" || len(q.name) > maxName || q.search == "" {
		return program{name: q.name}
	}
	for folder := range strings.SplitSeq(q.search, ":") {
		if folder == "~" || strings.HasPrefix(folder, "~/") { // bash expands these
			folder = f.machine.Home + folder[1:]
		}
		found := program{name: q.name}
		if f.spend(1, q.name) && f.mayHold(folder, q.name) {
			found = f.executable(q.dir, folder, q.name)
		}
		if found.path != "" || f.unknown != nil {
			found.onPath = path.IsAbs(folder)
			return found
		}
	}
	return program{name: q.name}
}

// mayHold rules out most folders of PATH with one question each, however deep they are.
func (f *files) mayHold(folder, name string) bool {
	return folder == systemBin || !path.IsAbs(folder) || strings.HasPrefix(folder, ownFolder) || f.lstat(folder+"/"+name).Kind != pathname.Missing
}

func (f *files) executable(dir, folder, name string) program {
	realFolder, file := systemBin, File{Kind: pathname.Folder}
	if !samePath(folder, systemBin) {
		realFolder, file = f.resolve(dir, folder)
	}
	found := program{name: name}
	if file.Kind != pathname.Folder {
		return found
	}
	if found.real, file = f.resolve(realFolder, name); file.Kind != pathname.Regular || !file.Exec {
		return program{name: name}
	}
	found.stamp, found.path = file.Stamp, found.real
	if parent, base := path.Split(found.real); base != name || !samePath(parent, realFolder) {
		found.path = join(realFolder, name)
	}
	found.spelled = found.path
	if path.IsAbs(folder) && !samePath(folder, realFolder) && !strings.Contains(folder, "..") {
		found.spelled = path.Join(folder, name)
	}
	return found
}

// systemFile reports whether a path belongs to the operating system, so that its stamp is enough to pin it.
func systemFile(file string) bool {
	return slices.Contains([]string{"/usr/bin", "/bin", "/usr/sbin", "/sbin"}, parent(file))
}

// pinProgram records an executable, or that there is none. For a script it returns the content's digest.
func (p *plan) pinProgram(q lookup, found program) string {
	pin := Pin{Kind: PinProgram, Name: q.name, Path: found.path, Real: found.real, Stamp: found.stamp}
	var script Script
	if found.path != "" && !systemFile(found.real) {
		if script = p.script(found.real); script.Digest != "" {
			pin.Stamp, pin.Digest = Stamp{}, script.Digest
		}
	}
	if p.pin(q, pin) && script.Interpreter != "" {
		runner := p.find(lookup{script.Interpreter, p.machine.Path, path.Dir(found.path)})
		p.pins = append(p.pins, Pin{Kind: PinProgram, Name: script.Interpreter, Path: runner.path, Real: runner.real, Stamp: runner.stamp})
	}
	return script.Digest
}

// script reads a file once, however often the command names it.
func (p *plan) script(file string) Script {
	script, seen := p.scripts[file]
	if seen {
		return script
	}
	script, err := p.host.Script(file)
	if err != nil {
		p.fail(file, err)
	}
	put(&p.scripts, file, script)
	return script
}
