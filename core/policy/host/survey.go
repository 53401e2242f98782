package host

import (
	"path"
	"unicode/utf8"

	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/shell"
)

// factBudget keeps the encoded facts, with the command, inside the limit on a request.
const factBudget = 448 << 10

// recorder is a Host that keeps every answer, until they would be too many to send.
type recorder struct {
	host  exchange.Host
	facts exchange.Facts
	spent int
}

func newRecorder(host exchange.Host) *recorder {
	return &recorder{host: host, facts: exchange.Facts{
		Machine: host.Describe(), Files: map[string]exchange.File{}, Folders: map[string][]exchange.DirEntry{}, Scripts: map[string]exchange.Script{},
		Readings: map[string]*exchange.Refusal{}, Checkouts: map[string]exchange.Checkout{}, Deletions: map[string]string{},
	}}
}

func (r *recorder) Describe() exchange.Machine { return r.facts.Machine }

func (r *recorder) Lstat(path string) (exchange.File, error) {
	return record(r, r.facts.Files, path, r.host.Lstat, fileSize)
}

func fileSize(f exchange.File) int {
	if f.Exec {
		return 110
	}
	return len(f.Target) + 20
}

func (r *recorder) List(dir string) ([]exchange.DirEntry, error) {
	return record(r, r.facts.Folders, dir, r.host.List, func(entries []exchange.DirEntry) (size int) {
		for _, entry := range entries {
			size += len(entry.Name) + 26
		}
		return size
	})
}

func (r *recorder) Script(path string) (exchange.Script, error) {
	return record(r, r.facts.Scripts, path, r.host.Script, func(s exchange.Script) int { return len(s.Interpreter) + 100 })
}

func (r *recorder) Confine(reading exchange.Reading) (*exchange.Refusal, error) {
	return record(r, r.facts.Readings, reading.Key(),
		func(string) (*exchange.Refusal, error) { return r.host.Confine(reading) },
		func(refusal *exchange.Refusal) int {
			if refusal == nil {
				return 10
			}
			return len(refusal.Reason) + 30
		})
}

func (r *recorder) Checkout(dir string) (exchange.Checkout, error) {
	return record(r, r.facts.Checkouts, dir, r.host.Checkout, func(c exchange.Checkout) int { return len(c.WorktreeOf) + 30 })
}

func (r *recorder) Unsaved(d exchange.Deletion) (string, error) {
	return record(r, r.facts.Deletions, d.Path, func(string) (string, error) { return r.host.Unsaved(d) }, func(name string) int { return len(name) + 6 })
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
	r.spent += len(path) + size(fact)
	if r.spent > factBudget {
		return fact, exchange.ErrNotSurveyed
	}
	facts[path] = fact
	return fact, nil
}

// Survey gathers every fact that any rules could need to judge cmd. Given Facts, it cuts them down to those.
func Survey(cmd exchange.Command, host exchange.Host) exchange.Facts {
	r := newRecorder(host)
	if cmd.Validate() != nil {
		return r.facts
	}
	if command := effect.OfCommand(cmd, r); command.Gap(shell.TooDeep) == nil {
		command.AskAll()
	}
	return r.facts
}

// SurveyTool is Survey for a tool call.
func SurveyTool(call exchange.ToolCall, host exchange.Host) exchange.Facts {
	r := newRecorder(host)
	if path.IsAbs(call.Cwd) {
		effect.OfTool(call, r).AskAll()
	}
	return r.facts
}
