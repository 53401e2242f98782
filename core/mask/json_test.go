package mask_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"approvalbot/core/mask"
)

func FuzzEscapedJSONMeansTheSameAndHidesNothing(f *testing.F) {
	for _, seed := range []string{"plain é 日本", "a\u202eb\u2066c", "\u009b31m\x7f", "tag\U000E0041", "\\\u200f", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := json.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		escaped := mask.JSON(encoded)
		var want, got string
		if json.Unmarshal(encoded, &want) != nil || json.Unmarshal(escaped, &got) != nil || got != want {
			t.Errorf("%s became %s", encoded, escaped)
		}
		if strings.ContainsFunc(string(escaped), func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }) {
			t.Errorf("%q is still raw", escaped)
		}
		if strings.Count(string(escaped), "é") != strings.Count(want, "é") {
			t.Errorf("%s lost its plain letters", escaped)
		}
	})
}
