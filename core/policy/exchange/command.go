package exchange

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// The limits on a command.
const (
	MaxCommandBytes = 256 << 10
	MaxNesting      = 64
)

// ErrTooLong refuses a command of more than MaxCommandBytes.
var ErrTooLong = errors.New("the command is longer than 256 KiB; put it in a script and run that")

// ErrTooDeep refuses a command that is nested more than MaxNesting levels deep.
var ErrTooDeep = errors.New("the command is nested more than 64 levels deep; put it in a script and run that")

// Launcher says who starts a command once it is allowed.
type Launcher string

// The launchers. Anything but ByAgent counts as ByBot.
const (
	ByBot   Launcher = "bot"
	ByAgent Launcher = "agent"
)

// Command is what a requester wants to run: shell text, or an argument list that no shell reads.
type Command struct {
	Text string   `json:"text,omitempty"`
	Argv []string `json:"argv,omitempty"`
	// Cwd is absolute.
	Cwd string `json:"cwd"`
	// Env overrides the requester's environment.
	Env      map[string]string `json:"env,omitempty"`
	Launcher Launcher          `json:"launcher,omitempty"`
}

// Validate says why a command cannot be judged at all. A requester calls it before encoding one,
// because JSON would silently replace bytes that are not UTF-8.
func (c Command) Validate() error {
	switch {
	case c.Text != "" && len(c.Argv) > 0:
		return errors.New("the command has both shell text and an argument list; give one")
	case !path.IsAbs(c.Cwd):
		return errors.New("the command's working folder must be an absolute path")
	}
	parts := append([]string{c.Text}, c.Argv...)
	for name, value := range c.Env {
		if name == "" || strings.Contains(name, "=") {
			return errors.New("an environment override has an empty name, or one with = in it")
		}
		parts = append(parts, name+"="+value)
	}
	size := len(parts) - 1
	for _, part := range parts {
		size += len(part)
	}
	if size > MaxCommandBytes {
		return ErrTooLong
	}
	for _, part := range append(parts, c.Cwd) {
		if strings.IndexByte(part, 0) >= 0 {
			return errors.New("the command holds a NUL byte, which no program can be given; remove it")
		}
		if !utf8.ValidString(part) {
			return errors.New("the command is not UTF-8, so nobody could be shown it faithfully; write such bytes as $'\\xff'")
		}
	}
	return nil
}

// Display is the text that people see: the shell text, or the argument list quoted for a shell.
func (c Command) Display() string {
	if len(c.Argv) == 0 {
		return c.Text
	}
	quoted := make([]string, len(c.Argv))
	for i, arg := range c.Argv {
		quoted[i] = Quote(arg, i == 0)
	}
	return strings.Join(quoted, " ")
}

// Digest is equal for two commands only if they are the same in every field.
func (c Command) Digest() string {
	var d Digest
	d.Add(c.Text, c.Cwd, string(c.Launcher))
	d.Add(c.Argv...)
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		d.Add(name, c.Env[name])
	}
	return d.Sum()
}

// Quote writes s so that any POSIX shell reads it back as one word. The first word of a command
// needs quotes for an equals sign too, which would make it an assignment.
func Quote(s string, first bool) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%="
	if s != "" && s[0] != '=' && strings.Trim(s, plain) == "" && (!first || !strings.Contains(s, "=")) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
