package config_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"approvalbot/core/config"
	"approvalbot/core/config/json5"
	_ "approvalbot/internal/seeded"
)

func TestSetKeepsCommentsAndLayout(t *testing.T) {
	for _, c := range [][4]string{
		{"{a: 1 /* x */}", "a", "2", "{a: 2 /* x */}"},
		{"{ a: 1, }", "b", "2", "{ a: 1, b: 2, }"},
		{"{a: {}}", "a/ops-bot/c", "true", `{a: { "ops-bot": { c: true } }}`},
		{"{a: null}", "a/b", "1", "{a: { b: 1 }}"},
		{"{\r\n\ta: 1 // x, y\r\n}\r\n", "b", "2", "{\r\n\ta: 1, // x, y\r\n\tb: 2,\r\n}\r\n"},
		{"{\n  a: [\n    1,\n    // z\n  ],\n}", "a/1", "2", "{\n  a: [\n    1,\n    // z\n    2,\n  ],\n}"},
		{"{a: [{id: 1}]}", "a/0/id", "2 // dropped", "{a: [{id: 2}]}"},
		{"// mine", "a", "1", "// mine\n{\n  a: 1,\n}\n"},
	} {
		got, err := config.Set([]byte(c[0]), strings.Split(c[1], "/"), c[2])
		if err != nil || string(got) != c[3] {
			t.Errorf("Set(%q, %s) = %q, %v; want %q", c[0], c[1], got, err, c[3])
		}
	}
}

func TestSetRefusesWhatWouldBreakTheFile(t *testing.T) {
	for _, c := range [][3]string{{"{a: 1}", "a/b", "1"}, {"{a: []}", "a/1", "1"}, {"{}", "a", "1, b: 2"}, {"{}", "a", ""}, {"{", "a", "1"}} {
		if got, err := config.Set([]byte(c[0]), strings.Split(c[1], "/"), c[2]); err == nil {
			t.Errorf("Set(%q, %s, %q) = %q", c[0], c[1], c[2], got)
		}
	}
}

func TestAnySeriesOfEditsReadsBackAndLosesNothing(t *testing.T) {
	gap := rapid.SampledFrom([]string{"", " ", "\n", "\r\n  ", "/* ,} */", "// ,}\n", "/*\n */", "\n// x\n"})
	rapid.Check(t, func(t *rapid.T) {
		text := ""
		for _, token := range []string{"{", "a", ":", "{", "}", ",", "b:{", "keep:1", rapid.SampledFrom([]string{"", ","}).Draw(t, "comma"), "}", "}"} {
			text += token + gap.Draw(t, "gap")
		}
		data := []byte(text)
		for range 3 {
			path := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c d"}), 2, 2).Draw(t, "path")
			value := rapid.StringMatching(`[a-z"\\\n]{0,4}`).Draw(t, "value")
			var err error
			data, err = config.Set(data, path, json5.Quote(value))
			if err != nil {
				t.Fatal(err)
			}
			root, err := json5.Parse(string(data))
			if err != nil || root.Get(path...).Text != value || root.Get("b", "keep") == nil || strings.Count(string(data), "/") != strings.Count(text, "/") {
				t.Fatalf("%q became %q: %v", text, data, err)
			}
		}
	})
}

func TestToJSONKeepsLongIDs(t *testing.T) {
	got, err := config.ToJSON("c", []byte("\ufeff{id: 123456789012345678, // x\n}"))
	if err != nil || string(got) != `{"id":123456789012345678}` {
		t.Errorf("got %s, %v", got, err)
	}
}
