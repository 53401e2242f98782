package policy

import (
	"unicode/utf8"

	"approvalbot/core/policy/exchange"
)

// factBudget keeps the encoded facts, with the command, inside the limit on a request.
const factBudget = 448 << 10

// recorder is a Host that keeps every answer, until they would be too many to send.
type recorder struct {
	host  Host
	facts Facts
	spent int
}

func newRecorder(host Host) *recorder {
	return &recorder{host: host, facts: Facts{
		Machine: host.Describe(), Files: map[string]File{}, Folders: map[string][]DirEntry{}, Scripts: map[string]Script{},
		Readings: map[string]*exchange.Refusal{},
	}}
}

func (r *recorder) Describe() Machine { return r.facts.Machine }

func (r *recorder) Lstat(path string) (File, error) {
	return record(r, r.facts.Files, path, r.host.Lstat, fileSize)
}

func fileSize(f File) int {
	if f.Exec {
		return 110
	}
	return len(f.Target) + 20
}

func (r *recorder) List(dir string) ([]DirEntry, error) {
	return record(r, r.facts.Folders, dir, r.host.List, func(entries []DirEntry) (size int) {
		for _, entry := range entries {
			size += len(entry.Name) + 26
		}
		return size
	})
}

func (r *recorder) Script(path string) (Script, error) {
	return record(r, r.facts.Scripts, path, r.host.Script, func(s Script) int { return len(s.Interpreter) + 100 })
}

func record[T any](r *recorder, facts map[string]T, path string, ask func(string) (T, error), size func(T) int) (T, error) {
	fact, known := facts[path]
	if known {
		return fact, nil
	}
	// JSON would turn a name that is not UTF-8 into that of another file.
	if r.spent > factBudget || !utf8.ValidString(path) {
		return fact, exchange.ErrNotSurveyed
	}
	fact, err := ask(path)
	if err != nil {
		return fact, err
	}
	if r.spent += len(path) + size(fact); r.spent > factBudget {
		return fact, exchange.ErrNotSurveyed
	}
	facts[path] = fact
	return fact, nil
}

// Survey gathers every fact that any rules could need to judge cmd.
func Survey(cmd Command, host Host) Facts {
	r := newRecorder(host)
	if cmd.Validate() != nil {
		return r.facts
	}
	p := newPlan(cmd, r)
	defer p.release()
	if p.tooDeep {
		return r.facts
	}
	p.projectRoot()
	p.implicitShell()
	p.guarded(nil)
	p.surveyReadings()
	for _, c := range p.calls {
		for _, redirect := range c.redirects {
			if target, known := pathOf(redirect.target); known && redirect.flow == toFile {
				for _, d := range c.at.dirs {
					p.resolve(d.real, target)
				}
			}
		}
	}
	return r.facts
}
