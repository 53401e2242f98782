package qqbot

import (
	"regexp"
	"testing"
)

// FuzzBracket checks that a bracketed text reads back one way only, within its measure.
func FuzzBracket(f *testing.F) {
	for _, seed := range []string{"https://a.b/c.d", "a[.]b", "a[[.]]b", "[:]//x", "[.] [:] .. ./x ..a", "a.]]b.中", ".[.]a", ":[:]//"} {
		f.Add(seed)
	}
	added := regexp.MustCompile(`\[(\.)\](\]*[\pL\p{Nd}])|\[(:)\](\]*//)`)
	link := regexp.MustCompile(`\.[\pL\p{Nd}]|://`)
	f.Fuzz(func(t *testing.T, text string) {
		shown := bracket(text)
		if back := added.ReplaceAllString(shown, "$1$2$3$4"); back != text || link.MatchString(shown) || len(shown) > measure(text) {
			t.Errorf("%q is shown as %q, which reads as %q", text, shown, back)
		}
	})
}
