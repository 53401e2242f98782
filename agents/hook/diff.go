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
	"approvalbot/core/wire"
)

// workspace says which files a card may quote: those of the project that are not protected.
type workspace struct {
	cwd, project string
	protected    []string
}

// editDiff shows a replacement where it stands in the file. If the file may not be shown, or does not say
// which text is meant, it shows the two texts alone and gives no line numbers.
func (t tool) editDiff(c toolCall, path string, files workspace) (string, error) {
	from, fromErr := c.args.text(t.from)
	to, toErr := c.args.text(t.to)
	if err := errors.Join(fromErr, toErr); err != nil {
		return "", err
	}
	file, _ := files.presentText(path)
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

func (t tool) overwriteDiff(c toolCall, path string, files workspace) (string, error) {
	content, err := c.args.text(t.content)
	old, label := files.presentText(path)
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

// showPatch prepares a patch in apply_patch's format for a card, one file at a time.
func (w workspace) showPatch(patch string) string {
	var shown strings.Builder
	var file, credential string
	budget := maxNumberedHunks
	for lines := strings.SplitAfter(patch, "\n"); len(lines) > 0; {
		header, body := lines[0], lines[1:]
		if next := slices.IndexFunc(body, func(line string) bool { return patchHeader(line) != "" }); next >= 0 {
			body = body[:next]
		}
		lines = lines[1+len(body):]

		path := patchHeader(header)
		if !strings.HasPrefix(header, "*** Move to:") {
			file, credential = "", ""
		}
		// An indented header may be a line of context, with which a patch could hide what follows.
		if path != "" && strings.HasPrefix(header, "***") {
			credential = cmp.Or(credential, toolpath.Credential(w.cwd, path))
		}
		if strings.HasPrefix(header, "*** Update File:") && budget > 0 {
			file, _ = w.presentText(path)
			budget--
		}
		hunks := numberHunks(body, file, &budget)
		if credential != "" {
			hunks = mask.Values(credential, hunks)
		}
		shown.WriteString(header + hunks)
	}
	return shown.String()
}

// numberHunks adds the file's line numbers to those hunks whose lines are found at exactly one place, and masks them.
func numberHunks(lines []string, file string, budget *int) string {
	var numbered strings.Builder
	file = "\n" + file
	updated, shift := file, 0
	for i, line := range lines {
		if heading, ok := strings.CutPrefix(line, "@@"); ok && *budget > 0 {
			*budget--
			from, to := hunkSides(lines[i+1:])
			removed, added := strings.Count(from, "\n"), strings.Count(to, "\n")
			at := strings.Index(file, "\n"+from)
			if removed > 0 && at >= 0 && !strings.Contains(file[at+1:], "\n"+from) {
				start := strings.Count(file[:at], "\n") + 1
				line = fmt.Sprintf("@@ -%d,%d +%d,%d @@%s", start, removed, start+shift, added, heading)
			}
			updated = strings.Replace(updated, "\n"+from, "\n"+to, 1)
			shift += added - removed
		}
		numbered.WriteString(line)
	}
	return maskInContext(numbered.String(), file, updated)
}

// hunkSides reads the hunk at the start of lines. It returns the text that the hunk replaces, and the text that it leaves.
func hunkSides(lines []string) (from, to string) {
	var old, updated strings.Builder
	for _, line := range lines {
		if line == "\n" {
			line = " \n"
		}
		if line == "" || !strings.ContainsAny(line[:1], " +-") {
			break
		}
		if line[0] != '+' {
			old.WriteString(line[1:])
		}
		if line[0] != '-' {
			updated.WriteString(line[1:])
		}
	}
	return old.String(), updated.String()
}

// presentText returns a file's text, or else what to call it in a diff. It reads only what the agent could
// read without asking, or asking to overwrite a file would copy it into a chat and the history.
func (w workspace) presentText(path string) (text, label string) {
	const withheld = "(the present content is replaced, and not shown)"
	path = toolpath.Absolute(w.cwd, path)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", os.DevNull
	}
	private := !within(w.project, path) || toolpath.Credential(w.cwd, path) != "" ||
		strings.Contains(host.RealPath(path), "/.git/") || slices.ContainsFunc(w.protected, func(p string) bool { return within(p, path) })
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
	return maskInContext(text, old, updated)
}

// maskInContext masks the lines of a diff as they are masked in the whole texts that it compares.
// A hunk can begin too late to show what makes a line secret, such as the header of a private key.
func maskInContext(diff string, texts ...string) string {
	masked := map[string]string{}
	for _, text := range texts {
		shown := strings.Split(mask.Text(text), "\n") // masking keeps line breaks
		for i, line := range strings.Split(text, "\n") {
			if shown[i] != line {
				masked[line] = shown[i]
			}
		}
	}
	lines := strings.Split(diff, "\n")
	for i, line := range lines {
		if line != "" && masked[line[1:]] != "" {
			lines[i] = line[:1] + masked[line[1:]]
		}
	}
	return strings.Join(lines, "\n")
}
