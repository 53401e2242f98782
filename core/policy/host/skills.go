package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// SkillBins lists the programs that the skills under dirs declare. It returns what it could read
// along with an error that names each file that it could not.
func SkillBins(dirs []string) ([]string, error) {
	var bins []string
	var errs []error
	for _, dir := range dirs {
		// A skill's folder is often a link, so the depth is bounded instead.
		files, err := doublestar.Glob(os.DirFS(dir), "{,*/,*/*/,*/*/*/}SKILL.md")
		if _, statErr := os.Stat(dir); err != nil || statErr != nil {
			errs = append(errs, fmt.Errorf("skills.dirs: %w", errors.Join(err, statErr)))
		}
		for _, file := range files {
			declared, err := declaredBins(os.DirFS(dir), file)
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", filepath.Join(dir, file), err))
			}
			bins = append(bins, declared...)
		}
	}
	slices.Sort(bins)
	return slices.Compact(bins), errors.Join(errs...)
}

func declaredBins(dir fs.FS, file string) ([]string, error) {
	data, err := fs.ReadFile(dir, file)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(text, "---") {
		return nil, nil
	}
	front, _, closed := strings.Cut(text, "\n---")
	if !closed {
		return nil, errors.New("the front matter has no closing --- line")
	}
	// Only metadata is read: a description often has a colon that YAML would refuse.
	_, metadata, found := strings.Cut(front, "\nmetadata:")
	if !found {
		return nil, nil
	}
	end := 0
	for line := range strings.Lines(metadata) {
		if end > 0 && startsKey(line) {
			break
		}
		end += len(line)
	}
	var skill struct {
		Metadata struct {
			Openclaw struct{ Requires struct{ Bins []string } }
		}
	}
	if err := yaml.Unmarshal([]byte("metadata:"+metadata[:end]), &skill); err != nil {
		return nil, fmt.Errorf("metadata.openclaw.requires.bins must be a list of names: %w", err)
	}
	return skill.Metadata.Openclaw.Requires.Bins, nil
}

// startsKey reports whether a line of front matter starts with a top-level key.
func startsKey(line string) bool {
	c := line[0]
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
