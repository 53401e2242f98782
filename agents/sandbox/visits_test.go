//go:build linux

package sandbox

import (
	"maps"
	"testing"
)

func TestAVisitThatWasCutShortEndsWhenTheNextBegins(t *testing.T) {
	state := t.TempDir()
	begin := func() visit {
		v, err := beginVisit(state, "/app")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(v.end)
		return v
	}
	first, second := begin(), begin()
	if got, want := first.all(), (visits{first.Start: noEnd, second.Start: noEnd}); !maps.Equal(got, want) {
		t.Errorf("while both run: got %v, want %v", got, want)
	}
	first.running.Close()
	second.running.Close()
	third := begin()
	if got, want := third.all(), (visits{first.Start: third.Start, second.Start: third.Start, third.Start: noEnd}); !maps.Equal(got, want) {
		t.Errorf("after both were killed: got %v, want %v", got, want)
	}
}
