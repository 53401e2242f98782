//go:build !linux

package policy

// LinkFree implements Host.
func (OS) LinkFree(string) (File, bool) { return File{}, false }
