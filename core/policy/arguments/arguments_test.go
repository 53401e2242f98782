package arguments_test

import (
	"encoding/json"
	"strings"
	"testing"

	"approvalbot/core/policy/arguments"
)

func parse(t *testing.T, text string) arguments.Values {
	t.Helper()
	values, err := arguments.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func TestWhatASchemaDoesNotApplyToIsUnknown(t *testing.T) {
	const pass, fail, unknown = arguments.Pass, arguments.Fail, arguments.Unknown
	for tests, calls := range map[string]map[string]arguments.Result{
		`{"n": {"minimum": 0, "exclusiveMaximum": 50}}`: {
			`{"n": 49.5}`: pass, `{"n": 1e1, "other": 1}`: pass, `{"n": 50}`: fail, `{"n": -1}`: fail,
			`{"n": "1"}`: unknown, `{"n": null}`: unknown, `{"n": [1]}`: unknown, `{"N": 1}`: unknown, ``: unknown, `{"n": 1e999}`: unknown,
		},
		`{"url": {"pattern": "^https://a\\.test/"}}`: {
			`{"url": "https://a.test/x"}`: pass, `{"url": "https://a.test.b.test/"}`: fail, `{"url": "x\nhttps://a.test/"}`: fail, `{"url": 1}`: unknown,
		},
		`{"id": {"enum": [9007199254740992, 7]}}`:      {`{"id": 7}`: pass, `{"id": "7"}`: fail, `{"id": 9007199254740993}`: unknown},
		`{"to": {"items": {"pattern": "@a$"}}}`:        {`{"to": ["x@a"]}`: pass, `{"to": ["x@a", "x@b"]}`: fail, `{"to": [["x@b"]]}`: unknown, `{"to": "x@b"}`: unknown},
		`{"o": {"properties": {"n": {"maximum": 1}}}}`: {`{"o": {"n": 1}}`: pass, `{"o": {"n": 2}}`: fail, `{"o": {}}`: unknown, `{"o": {"n": "2"}}`: unknown},
		`{"n": {"not": {"maximum": 1}}}`:               {`{"n": 2}`: pass, `{"n": 1}`: fail, `{"n": "2"}`: unknown},
		`{"a": {"const": 1}, "b": {"const": 1}}`:       {`{"a": 1, "b": 1}`: pass, `{"b": 2}`: fail, `{"a": 2}`: fail, `{"a": 1}`: unknown},
	} {
		var compiled arguments.Tests
		if err := json.Unmarshal([]byte(tests), &compiled); err != nil {
			t.Fatal(err)
		}
		for call, want := range calls {
			if got, why := compiled.Check(parse(t, call)); got != want || (why != "") != (want == unknown) {
				t.Errorf("%s on %s: got %d (%s), want %d", tests, call, got, why, want)
			}
		}
	}
}

func TestASchemaThatWouldTestNothingIsRefused(t *testing.T) {
	for schema, cause := range map[string]string{
		`{"maximun": 50}`: "maximun", `{"format": "email"}`: "format", `{"items": {"max": 1}}`: "max", `50`: "such as", `true`: "such as", `null`: "such as",
		`{"maximum": "50"}`: "not a JSON Schema", `{"maximum": null}`: "null", `{"pattern": "("}`: "missing closing", `{"type": "float"}`: "type must",
		`{"$ref": "https://x.test/a"}`: "$ref",
	} {
		if err := new(arguments.Schema).UnmarshalJSON([]byte(schema)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", schema, err, cause)
		}
	}
}

func TestADigestIgnoresOnlyOrderAndSpacing(t *testing.T) {
	first := parse(t, `{"a": "é", "id": 9007199254740993}`).Digest()
	if parse(t, `{"id":9007199254740993,"a":"\u00e9"}`).Digest() != first || parse(t, `{"a": "é", "id": 9007199254740992}`).Digest() == first {
		t.Error("the digest does not follow the values")
	}
	for _, text := range []string{`{"a": 1, "a": 2}`, `{"o": [{"a": 1, "\u0061": 2}]}`, `[1]`, `"{}"`} {
		if _, err := arguments.Parse([]byte(text)); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func FuzzArgumentsReadBackTheSame(f *testing.F) {
	f.Add(`{"a": [1.0, {"b": "<\ud800"}], "c": null}`)
	f.Fuzz(func(t *testing.T, text string) {
		if values, err := arguments.Parse([]byte(text)); err == nil && parse(t, arguments.Text(values)).Digest() != values.Digest() {
			t.Errorf("%q changed when it was written and read again", text)
		}
	})
}
