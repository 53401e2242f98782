package pathname

// Kind is a type of file.
type Kind string

// The types of file.
const (
	Missing Kind = ""
	Regular Kind = "file"
	Folder  Kind = "dir"
	Link    Kind = "link"
	Special Kind = "special"
)

// Entry is one name in a folder.
type Entry struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
}
