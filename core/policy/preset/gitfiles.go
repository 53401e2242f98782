package preset

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
)

// A setting is one line of a git config. Its key is lower case and leaves out the subsection: diff.textconv.
type setting struct{ key, value string }

// parseConfig reads the plain layout that git itself writes, and fails on the rest of the format.
func parseConfig(text string) (settings []setting, ok bool) {
	section := ""
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case strings.HasSuffix(line, `\`):
			return nil, false
		case line[0] == '[':
			if strings.IndexByte(line, ']') != len(line)-1 {
				return nil, false
			}
			section = strings.ToLower(line[1:strings.IndexAny(line, " \t\r.]")])
		default:
			name, value, _ := strings.Cut(line, "=")
			name = strings.ToLower(strings.TrimSpace(name))
			if section == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz-"+digits) != "" {
				return nil, false
			}
			settings = append(settings, setting{section + "." + name, strings.TrimSpace(value)})
		}
	}
	return settings, true
}

// literal reports whether git takes a path in a config as it stands.
func literal(value string) bool { return !strings.ContainsAny(value, `"\#;~%:`) }

// risky reports whether a setting can make a reading subcommand launch a program or read another file.
func (s setting) risky() bool {
	switch s.key {
	case "core.fsmonitor":
		return s.value != "false"
	case "filter.clean", "filter.smudge", "filter.process":
		return !slices.Contains([]string{"git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"}, s.value)
	case "blame.ignorerevsfile":
		return s.value != ".git-blame-ignore-revs" // git prints the first line that it cannot parse
	case "diff.submodule":
		return s.value != "log" && s.value != "short"
	case "core.pager", "core.worktree", "core.hookspath", "core.alternaterefscommand", "diff.external", "diff.command",
		"diff.textconv", "gpg.program", "log.showsignature", "log.diffmerges", "grep.fallbacktonoindex", "submodule.recurse",
		"remote.promisor", "remote.partialclonefilter", "extensions.partialclone": // a partial clone fetches as it reads
		return true
	}
	return hasAnyPrefix(s.key, "pager.", "include.", "includeif.", "hook.", "lfs.clean", "lfs.smudge") ||
		hasAnyPrefix(s.key, "format.", "pretty.") && verifiesSignatures(s.value)
}

// holdsToken reports whether a git config has a secret in a web address, a header or a key of its own.
func holdsToken(config string) bool {
	for line := range strings.Lines(strings.ToLower(config)) {
		if _, rest, ok := strings.Cut(line, "://"); ok {
			host, _, _ := strings.Cut(rest, "/")
			if user, _, ok := strings.Cut(host, "@"); ok && (strings.Contains(user, ":") || strings.Contains(line, "http")) {
				return true
			}
		}
		name, _, assigned := strings.Cut(line, "=")
		if assigned && programs.ContainsAny(name, "extraheader", "token", "pass", "secret") {
			return true
		}
	}
	return false
}

const maxIndexBytes = 64 << 20

var errIndex = errors.New("the repository's index is split, or in a format that is not understood")

// An indexEntry is one tracked file.
type indexEntry struct {
	name      string
	hash      []byte
	submodule bool
}

func (e indexEntry) id() string { return hex.EncodeToString(e.hash) }

// readIndex visits the entries of a git index of version 2 to 4, as gitformat-index(5) lays them out.
func readIndex(data []byte, hashSize int, visit func(indexEntry) error) error {
	const header, statSize, modeAt, extended, gitlink = 12, 40, 24, 0x4000, 0o160000
	if len(data) < header || string(data[:7]) != "DIRC\x00\x00\x00" || data[7] < 2 || data[7] > 4 {
		return errIndex
	}
	version, rest, name := data[7], data[header:], ""
	for range binary.BigEndian.Uint32(data[8:]) {
		at := statSize + hashSize + 2
		if len(rest) < at+2 {
			return errIndex
		}
		if binary.BigEndian.Uint16(rest[at-2:])&extended != 0 {
			at += 2
		}
		keep := 0
		if version == 4 {
			drop, size := indexVarint(rest[at:])
			at, keep = at+size, len(name)-drop
		}
		length := bytes.IndexByte(rest[at:], 0)
		size := at + length + 1
		if version < 4 {
			size = (size + 7) &^ 7
		}
		if length < 0 || keep < 0 || size > len(rest) || keep+length > pathname.MaxPath {
			return errIndex
		}
		name = name[:keep] + string(rest[at:at+length])
		if path.Clean("/"+name) != "/"+strings.TrimSuffix(name, "/") || name == "" {
			return errIndex
		}
		submodule := binary.BigEndian.Uint32(rest[modeAt:])&0o170000 == gitlink
		if err := visit(indexEntry{name, rest[statSize : statSize+hashSize], submodule}); err != nil {
			return err
		}
		rest = rest[size:]
	}
	for len(rest) >= hashSize+8 {
		size := 8 + int64(binary.BigEndian.Uint32(rest[4:]))
		if string(rest[:4]) == "link" || size > int64(len(rest)) {
			return errIndex
		}
		rest = rest[size:]
	}
	return nil
}

// indexVarint decodes git's offset encoding. A number that does not end is too large for any path.
func indexVarint(data []byte) (value, size int) {
	for i, b := range data[:min(len(data), 3)] {
		value = value<<7 | int(b&0x7f)
		if b < 0x80 {
			return value, i + 1
		}
		value++
	}
	return pathname.MaxPath + 1, 0
}
