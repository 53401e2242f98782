package exchange

import "fmt"

// Binding is what was judged: the command, and the files that it stood for at the time.
type Binding struct {
	// Command has only the environment overrides that it may run with.
	Command Command `json:"command"`
	Pins    []Pin   `json:"pins"`
}

// PinKind says what a Pin records.
type PinKind string

// The things that are pinned.
const (
	PinFolder  PinKind = "folder"
	PinProgram PinKind = "program"
	PinScript  PinKind = "script"
)

// Pin records what a name in the command stood for. With no Path, it stood for nothing.
type Pin struct {
	Kind   PinKind `json:"kind"`
	Name   string  `json:"name"`
	Path   string  `json:"path,omitempty"`
	Real   string  `json:"real,omitempty"`
	Stamp  Stamp   `json:"stamp,omitzero"`
	Digest string  `json:"digest,omitempty"`
}

// Digest is equal for two bindings only if they bind the same things.
func (b *Binding) Digest() string {
	var d Digest
	d.Add(b.Command.Digest())
	for _, pin := range b.Pins {
		d.Add(string(pin.Kind), pin.Name, pin.Path, pin.Real, fmt.Sprint(pin.Stamp), pin.Digest)
	}
	return d.Sum()
}

// ChangedError says that something is no longer what was approved.
type ChangedError struct {
	// What reads like "the script `deploy.py`".
	What string
}

func (e *ChangedError) Error() string {
	return e.What + " changed after the command was submitted, so nothing was run; run it again to ask afresh"
}

// Launch is how to start a bound command.
type Launch struct {
	// Text is for bash. If it is empty, Path is started with Argv.
	Text string
	// Path is empty if there is no such program.
	Path string
	Argv []string
	// Dir has no links in it.
	Dir string
	Env map[string]string
}
