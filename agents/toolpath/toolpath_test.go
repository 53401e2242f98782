package toolpath

import (
	"slices"
	"strings"
	"testing"

	"approvalbot/core/policy/arguments"
)

func pathsIn(t *testing.T, text string) ([]string, error) {
	t.Helper()
	values, err := arguments.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return InArguments(values, "/home/u")
}

func TestPolicyGetsEveryPath(t *testing.T) {
	got, err := pathsIn(t, `{"path":"a","path2":"~/.ssh/id","n":1,"run":"rm <x>","filePaths":["b"],"uri":"file:///c%20d","x":{"y":"/e"},"z":[]}`)
	if want := []string{"b", "a", "/home/u/.ssh/id", "file:///c%20d", "/c%20d", "/c d", "/e"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestDeeplyNestedArgumentsAreRefused(t *testing.T) {
	for levels, refused := range map[int]bool{64: false, 65: true} {
		if _, err := pathsIn(t, `{"a":`+strings.Repeat("[", levels-1)+strings.Repeat("]", levels-1)+"}"); (err != nil) != refused {
			t.Errorf("%d levels: got %v", levels, err)
		}
	}
}
