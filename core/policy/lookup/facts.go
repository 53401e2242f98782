package lookup

import (
	"unicode/utf8"

	"approvalbot/core/policy/exchange"
)

// factBudget keeps the encoded facts, with the command, inside the limit on a request.
const factBudget = 448 << 10

// Survey returns the host's answers to the questions that ask puts, until they would be too many to send.
func Survey(host exchange.Host, ask func(*Files)) exchange.Facts {
	f := New(host)
	f.survey = true
	ask(f)
	return f.facts
}

// fact returns what the host says of a name, asking it only the first time.
func fact[T any](f *Files, known map[string]T, name string, ask func(exchange.Host, string) (T, error)) (none T, _ error) {
	if answer, seen := known[name]; seen {
		return answer, nil
	}
	// JSON would turn a name that is not UTF-8 into that of another file.
	if f.host == nil || f.survey && (f.size > factBudget || !utf8.ValidString(name)) {
		return none, exchange.ErrNotSurveyed
	}
	answer, err := ask(f.host, name)
	if err != nil {
		return none, err
	}
	if f.survey {
		f.size += len(name) + encodedSize(answer)
	}
	if f.size > factBudget {
		return none, exchange.ErrNotSurveyed
	}
	known[name] = answer
	return answer, nil
}

// encodedSize estimates a fact's length in JSON.
func encodedSize(fact any) (size int) {
	switch fact := fact.(type) {
	case exchange.File:
		if fact.Exec {
			return 110
		}
		return len(fact.Target) + 20
	case []exchange.DirEntry:
		for _, entry := range fact {
			size += len(entry.Name) + 26
		}
	case exchange.Script:
		return len(fact.Interpreter) + 100
	case *exchange.Refusal:
		if fact == nil {
			return 10
		}
		return len(fact.Reason) + 30
	case exchange.Checkout:
		return len(fact.WorktreeOf) + 30
	case string:
		return len(fact) + 6
	}
	return size
}

// remembered is fact for a question whose failure counts against the whole call.
func remembered[T any](f *Files, known map[string]T, name string, ask func(exchange.Host, string) (T, error)) T {
	answer, err := fact(f, known, name, ask)
	if err != nil && f.host != nil {
		f.Fail(name, err)
	}
	return answer
}

func (f *Files) lstat(name string) exchange.File {
	return remembered(f, f.facts.Files, name, exchange.Host.Lstat)
}

// Script describes the content of a regular file.
func (f *Files) Script(name string) exchange.Script {
	return remembered(f, f.facts.Scripts, name, exchange.Host.Script)
}

// Confine says why a reading would leave its root, or returns nil.
func (f *Files) Confine(r exchange.Reading) (*exchange.Refusal, error) {
	return fact(f, f.facts.Readings, r.Key(), func(host exchange.Host, _ string) (*exchange.Refusal, error) { return host.Confine(r) })
}

// Unsaved returns a file that would go with a deletion and that no checkpoint holds, or "".
func (f *Files) Unsaved(d exchange.Deletion) (string, error) {
	return fact(f, f.facts.Deletions, d.Path, func(host exchange.Host, _ string) (string, error) { return host.Unsaved(d) })
}
