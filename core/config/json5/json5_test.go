package json5_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	library "github.com/titanous/json5"

	"approvalbot/core/config/json5"
)

var valid = [][2]string{
	{"", "null"},
	{"// only a comment", "null"},
	{"{a: 1, 'b c': [true, null,], /* x */ \"d\": {},} // y", `{"a":1,"b c":[true,null],"d":{}}`},
	{"{größe:\u00a01,\r\n$x: 2}", `{"größe":1,"$x":2}`},
	{"[123456789012345678901, -0x1F, .5, -.5, 5., 5.e2, 1E-3, 0]", "[123456789012345678901,-31,0.5,-0.5,5,5e2,1E-3,0]"},
	{"[+15551234567, -Infinity, NaN]", `["+15551234567","-Infinity","NaN"]`},
	{`['it\'s "so"', "\x41\u00e9\ud83d\ude42\t\\\/<"]`, `["it's \"so\"","Aé🙂\t\\/<"]`},
	{"'a\\\r\nb'", `"ab"`},
}

func TestDocumentsBecomePlainJSON(t *testing.T) {
	for _, c := range valid {
		if v, err := json5.Parse(c[0]); err != nil {
			t.Errorf("Parse(%q): %v", c[0], err)
		} else if got := string(v.JSON()); got != c[1] {
			t.Errorf("Parse(%q) = %s, want %s", c[0], got, c[1])
		}
	}
}

func TestFaultsAreLocatedAndExplained(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"{a: 1 ", "b: 2}", "a comma"},
		{"{a: [1", "", "ends early"},
		{"{ops", "-bot: 1}", "needs quotes"},
		{"{a: ", "hunter2}", "put text in quotes"},
		{"{a: ", "007}", "put text in quotes"},
		{"{a: ", "“x”}", "curly quote"},
		{"{", "# note\n}", "starts with //"},
		{"{a: 'x", "\n}", "no closing '"},
		{`{a: "\d`, `+"}`, `write \\`},
		{"{a: 'caf", "\xe9'}", "UTF-8"},
		{"{} /*", " x", "never closed"},
		{"{} ", "{}", "one pair of braces"},
		{"[1,", ",]", "a value"},
		{strings.Repeat("[", json5.MaxDepth+1), "[", "nested"},
	} {
		_, err := json5.Parse(c.before + c.after)
		fault, ok := errors.AsType[*json5.SyntaxError](err)
		if !ok || fault.Offset != len(c.before) || !strings.Contains(fault.Problem, c.want) {
			t.Errorf("Parse(%q) = %v, want %q at byte %d", c.before+c.after, err, c.want, len(c.before))
		}
	}
	if _, err := json5.Parse(strings.Repeat(" ", json5.MaxSize+1)); !errors.Is(err, json5.ErrTooLarge) {
		t.Errorf("an oversized document gave %v", err)
	}
}

func FuzzParseAgreesWithOtherParsers(f *testing.F) {
	for _, c := range valid {
		f.Add(c[0])
		f.Add(c[1])
	}
	f.Fuzz(func(t *testing.T, src string) {
		v, err := json5.Parse(src)
		if err != nil {
			if json.Valid([]byte(src)) && utf8.ValidString(src) && len(src) < json5.MaxDepth && !strings.ContainsRune(src, utf8.RuneError) {
				t.Fatalf("the JSON %q was refused: %v", src, err)
			}
			return
		}
		if !json.Valid(v.JSON()) {
			t.Fatalf("%q became invalid JSON: %s", src, v.JSON())
		}
		var ours, theirs any
		if json.Unmarshal(v.JSON(), &ours) != nil || strings.ContainsAny(src, "+IN\u2028\u2029") || !parses(src, &theirs) {
			return
		}
		if !reflect.DeepEqual(ours, theirs) {
			t.Errorf("%q is %#v here and %#v to the library", src, ours, theirs)
		}
	})
}

func parses(src string, into *any) (ok bool) {
	defer func() { _ = recover() }() // the library panics on some comments
	return library.Unmarshal([]byte(src), into) == nil
}
