package job

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"approvalbot/core/mask"
	_ "approvalbot/internal/seeded"
)

func TestShortOutputIsKeptWhole(t *testing.T) {
	var out tail
	_, _ = out.Write([]byte("one\n"))
	_, _ = out.Write([]byte("two"))
	if got := out.text(nil); got != "one\ntwo" {
		t.Errorf("got %q", got)
	}
}

func TestTailIsBoundedAndNeverStartsInsideASecret(t *testing.T) {
	secrets := []string{
		"ghp_" + strings.Repeat("Qq", 18),
		"Authorization: Bearer " + strings.Repeat("Qq7", 20),
		"known QqQq value Qq",
		"-----BEGIN PRIVATE KEY-----\n" + strings.Repeat(strings.Repeat("Qq", 32)+"\n", 25) + "-----END PRIVATE KEY-----",
	}
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.SampledFrom(secrets).Draw(t, "secret")
		// The filler's length puts one of the two cuts inside the secret.
		after := rapid.SampledFrom([]int{window, maxOutput}).Draw(t, "cut") - rapid.IntRange(1, len(secret)).Draw(t, "offset")
		filler := strings.Repeat("é line\n", after)[:after-len("\nend\n")]
		input := strings.Repeat("before\n", rapid.IntRange(0, 40_000).Draw(t, "lines")) + secret + "\n" + filler + "end\n"
		var out tail
		for part := range slices.Chunk([]byte(input), rapid.IntRange(100, 200_000).Draw(t, "chunk")) {
			_, _ = out.Write(part)
		}
		got := out.text(mask.New(secrets[2]))
		if strings.ContainsAny(got, "Qq") {
			t.Fatalf("part of the secret is left: %.120q", got)
		}
		if len(got) > maxOutput || len(got) < maxOutput/2 || !utf8.ValidString(got) || !strings.HasSuffix(got, "end\n") {
			t.Fatalf("got %d bytes ending %q", len(got), got[max(0, len(got)-20):])
		}
		if len(input) > window && !strings.HasPrefix(got, cutNotice) {
			t.Fatalf("the cut is not marked: %.40q", got)
		}
	})
}
