package hook

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"approvalbot/agents/toolpath"
	"approvalbot/core/mask"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/preset"
	"approvalbot/core/wire"
)

// editDiff shows a replacement where it stands in the file. If the file may not be shown, or does not say
// which text is meant, it shows the two texts alone and gives no line numbers.
func (t tool) editDiff(c toolCall, path string, protected []string) (string, error) {
	from, fromErr := c.args.text(t.from)
	to, toErr := c.args.text(t.to)
	if err := errors.Join(fromErr, toErr); err != nil {
		return "", err
	}
	file, _ := presentText(toolpath.Absolute(c.cwd, path), c.cwd, protected)
	count := strings.Count(file, from)
	if from != "" && (count == 1 || count > 1 && c.args.set(t.all)) && count*len(to) < maxShown {
		// A file with very long lines would bury the change.
		inPlace := diff(mask.Line(path), path, file, strings.ReplaceAll(file, from, to), udiff.DefaultContextLines)
		if len(inPlace) < min(maxShown, count*(2*len(from)+2*len(to)+maxContext)) {
			return inPlace, nil
		}
	}
	// These are fragments, so a missing final newline is not worth a remark.
	lines := strings.SplitAfterN(diff(mask.Line(path), path, from+"\n", to+"\n", strings.Count(from, "\n")+1), "\n", 4)
	if len(lines) == 4 {
		lines[2] = "@@\n"
	}
	return strings.Join(lines, ""), nil
}

func (t tool) overwriteDiff(c toolCall, path string, protected []string) (string, error) {
	content, err := c.args.text(t.content)
	old, label := presentText(toolpath.Absolute(c.cwd, path), c.cwd, protected)
	return diff(cmp.Or(label, mask.Line(path)), path, old, content, udiff.DefaultContextLines), err
}

const (
	// maxShown is the largest file that a card compares a change with.
	maxShown = wire.MaxRequestBytes / 4
	// maxContext is how many bytes of a file may surround one edit.
	maxContext = 4 << 10
	// maxNumberedHunks bounds the searching that one patch causes.
	maxNumberedHunks = 200
)

// numberPatch adds the file's line numbers to the hunks of a patch in apply_patch's format, which has none.
// A hunk stays as it is unless its lines are found at exactly one place.
func numberPatch(patch, cwd string, protected []string) string {
	var numbered strings.Builder
	var file string
	shift, budget := 0, maxNumberedHunks
	lines := strings.SplitAfter(patch, "\n")
	for i, line := range lines {
		if path, ok := strings.CutPrefix(line, "*** Update File:"); ok && budget > 0 {
			file, _ = presentText(toolpath.Absolute(cwd, strings.TrimSpace(path)), cwd, protected)
			file, shift = "\n"+file, 0
			budget--
		}
		if heading, ok := strings.CutPrefix(line, "@@"); ok && budget > 0 {
			budget--
			old, added := hunkSides(lines[i+1:])
			removed := strings.Count(old, "\n")
			at := strings.Index(file, "\n"+old)
			if removed > 0 && at >= 0 && !strings.Contains(file[at+1:], "\n"+old) {
				start := strings.Count(file[:at], "\n") + 1
				line = fmt.Sprintf("@@ -%d,%d +%d,%d @@%s", start, removed, start+shift, added, heading)
			}
			shift += added - removed
		}
		numbered.WriteString(line)
	}
	return numbered.String()
}

// hunkSides reads the hunk at the start of lines. It returns the text that the hunk replaces, and how many lines it leaves.
func hunkSides(lines []string) (old string, count int) {
	var text strings.Builder
	for _, line := range lines {
		if line == "\n" {
			line = " \n"
		}
		if line == "" || !strings.ContainsAny(line[:1], " +-") {
			break
		}
		if line[0] != '+' {
			text.WriteString(line[1:])
		}
		if line[0] != '-' {
			count++
		}
	}
	return text.String(), count
}

// presentText returns a file's text, or else what to call it in a diff. It reads only what the agent could
// read without asking, or asking to overwrite a file would copy it into a chat and the history.
func presentText(path, cwd string, protected []string) (text, label string) {
	const withheld = "(the present content is replaced, and not shown)"
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", os.DevNull
	}
	private := !within(cwd, path) || preset.Credential(path) || preset.Credential(host.RealPath(path)) ||
		strings.Contains(host.RealPath(path), "/.git/") || slices.ContainsFunc(protected, func(p string) bool { return within(p, path) })
	if private || err != nil || !info.Mode().IsRegular() || info.Size() > maxShown {
		return "", withheld
	}
	data, err := os.ReadFile(path)
	if err != nil || !utf8.Valid(data) {
		return "", withheld
	}
	return string(data), ""
}

// diff returns "" if nothing changes or the texts cannot be compared, and the card then lists the arguments.
func diff(oldLabel, path, old, updated string, context int) string {
	text, _ := udiff.ToUnified(oldLabel, mask.Line(path), old, udiff.Lines(old, updated), context)
	return maskOldLines(text, old)
}

// maskOldLines masks the lines that a diff copies from the old text as they are masked in the whole of it.
// A hunk can begin too late to show what makes a line secret, such as the header of a private key.
func maskOldLines(diff, old string) string {
	masked := mask.Text(old)
	if masked == old {
		return diff
	}
	source := strings.Split(masked, "\n")
	lines := strings.Split(diff, "\n")
	next := 0 // the number of the next old line, once a hunk has begun
	for i, line := range lines {
		if strings.HasPrefix(line, "@@") {
			_, _ = fmt.Sscanf(line, "@@ -%d", &next) // the library wrote it
		} else if next > 0 && next <= len(source) && line != "" && (line[0] == ' ' || line[0] == '-') {
			lines[i] = line[:1] + source[next-1]
			next++
		}
	}
	return strings.Join(lines, "\n")
}
