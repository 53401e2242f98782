package programs

// Risk is why a call deserves a person's look, whatever the agent's own mode.
type Risk uint8

// The risks.
const (
	NoRisk     Risk = iota
	Remote          // sends something off the machine, or changes something there
	Destroys        // throws away what cannot be brought back
	Installs        // installs code
	Privilege       // gains privilege
	Credential      // reads a credential
	System          // changes the machine, or the user's files outside the project
	Hidden          // hides which program it runs
)

// Use is what a call does to a path.
type Use uint8

// The uses.
const (
	Reads Use = iota // its content is shown, copied or sent
	Writes
	Deletes
)

// Path is a file or folder that a call names.
type Path struct {
	// Arg is the index of the argument that holds it, or -1 if the program implies it.
	Arg int
	// Text is the path. It may be only the end of its argument, as in of=disk.img.
	Text string
	Use  Use
	// Tree means that everything below it is meant too.
	Tree bool
	// Replaces means that a write throws away what the file holds. In a folder, it is the files of the sources' names.
	Replaces bool
}

// Call is one program with its arguments. What the shell would expand is left as it was written.
type Call struct {
	Name string
	Args []string
	// Input is the text of a here-document or here-string.
	Input string
	// Exists reports whether there is a file of some name where the call is made. It is nil if that is not known.
	Exists func(name string) bool
}

// Effect is what a call puts at stake. The zero Effect says that nothing is known against the call.
type Effect struct {
	Risk Risk
	// Says is the sentence for the card. It is set whenever Risk is, and is not masked.
	Says string
	// Irreversible means that what the call does cannot be taken back.
	Irreversible bool
	// NeedsHost means that the call needs the user's credentials or the host, so it cannot work in a sandbox.
	NeedsHost bool
	// Local means that the whole harm is to Paths or, if there are none, to the repository in the working folder.
	Local bool
	// UnlessInstalled names a package's program. If the project has it already, npx fetches nothing and there is no risk.
	UnlessInstalled string
	// Paths are set with or without a Risk: only the caller knows whether they leave the project.
	Paths []Path
}
