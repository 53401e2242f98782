package toolpath

import (
	"slices"
	"strings"
	"testing"
)

func TestTheCardShowsArgumentsWithoutEscapesAndPolicyGetsEveryPath(t *testing.T) {
	args, err := ReadArguments([]byte(`{"path":"a","path":"~/.ssh/id","n":12345678901234567890,"run":"\u0072m <x>","filePaths":["b"],"uri":"file:///c%20d","x":{"y":"/e"},"z":[]}`), "/home/u", false)
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"a", "/home/u/.ssh/id", "b", "file:///c%20d", "/c%20d", "/c d", "/e"}; !slices.Equal(args.Paths, want) {
		t.Errorf("paths %q, want %q", args.Paths, want)
	}
	for _, want := range []string{`"path": "a",`, `"path": "~/.ssh/id",`, `12345678901234567890`, `"rm <x>"`} {
		if !strings.Contains(args.Text.String(), want) {
			t.Errorf("%s is not in:\n%s", want, &args.Text)
		}
	}
}

func TestNestingDoesNotMultiplyTheCardsSize(t *testing.T) {
	input := strings.Repeat("[", 60) + strings.Repeat("0,", 1000) + "0" + strings.Repeat("]", 60)
	args, err := ReadArguments([]byte(input), "", false)
	if err != nil {
		t.Fatal(err)
	}
	if text := args.Text.String(); len(text) > 2*len(input) || strings.Join(strings.Fields(text), "") != input {
		t.Errorf("got %d bytes: %.300s", len(text), text)
	}
}

func TestDeeplyNestedArgumentsAreRefused(t *testing.T) {
	if _, err := ReadArguments([]byte(strings.Repeat("[", 65)+strings.Repeat("]", 65)), "", false); err == nil {
		t.Error("65 levels were accepted")
	}
}
