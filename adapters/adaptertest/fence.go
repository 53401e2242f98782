package adaptertest

import (
	"regexp"
	"strings"
	"sync"
)

var emphasis = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?m)\\*.+\\*|_.+_|~.+~|`.+`|\\[.*\\]\\(|https?://|^(#|>|[-*] |\\d+\\. )")
})

// ReadFenced returns what a person reads of Markdown with code fences, and the
// markup that fires outside them. Three backticks end a fence wherever they stand.
func ReadFenced(markdown string) (text string, fired []string) {
	parts := strings.Split(markdown, "```")
	for i, part := range parts {
		if i%2 == 0 {
			fired = append(fired, emphasis().FindAllString(part, -1)...)
		} else {
			parts[i] = strings.TrimSuffix(strings.TrimPrefix(part, "\n"), "\n")
		}
	}
	if len(parts)%2 == 0 {
		fired = append(fired, "an open fence")
	}
	return strings.Join(parts, ""), fired
}
