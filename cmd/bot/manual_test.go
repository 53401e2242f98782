package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manualPages returns the text of each page that users read, by its path.
func manualPages(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/channels/*.md", "examples/*.md"} {
		paths, err := filepath.Glob("../../" + pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("found no %s: %v", pattern, err)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			pages[path] = string(text)
		}
	}
	return pages
}

// anchors lists a page's headings as GitHub names them in links.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestTheManualsLinksResolve(t *testing.T) {
	pages := manualPages(t)
	relativeLink := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	for path, text := range pages {
		for _, link := range relativeLink.FindAllStringSubmatch(text, -1) {
			target, anchor := path, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", path, link[1])
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to #%s, which is no heading of %s", path, anchor, target)
			}
		}
	}
}

func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	root := rootCommand()
	commandLine := regexp.MustCompile("(?m)(?:^|`|\\$ |\\$\\(|^bin/)bot ([a-z][^`#\n]*)")
	for path, text := range manualPages(t) {
		for _, line := range commandLine.FindAllStringSubmatch(text, -1) {
			own, _, _ := strings.Cut(line[1], " -- ")
			words := strings.Fields(own)
			cmd, _, err := root.Find(words)
			if err != nil {
				t.Errorf("%s: bot %s: %v", path, own, err)
				continue
			}
			for _, word := range words {
				name, isFlag := strings.CutPrefix(word, "--")
				if isFlag && name != "" && name != "help" && cmd.Flag(name) == nil {
					t.Errorf("%s: %s has no flag %s", path, cmd.CommandPath(), word)
				}
			}
		}
	}
}
