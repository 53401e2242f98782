package lines

import (
	"errors"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "approvalbot/internal/seeded"
)

func TestEveryLineIsReturnedOrReportedTooLong(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 70_000 // more than the buffer
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 64<<10 - 1, 64 << 10, limit, limit + 1, limit + 2, 3 * limit}), 0, 5).Draw(t, "sizes")
		var input strings.Builder
		for _, size := range sizes {
			input.WriteString(strings.Repeat("x", size) + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end"))
		}
		r := NewReader(strings.NewReader(input.String()+"unended"), limit)
		for _, size := range append(sizes, len("unended")) {
			line, err := r.Next()
			if errors.Is(err, ErrTooLong) != (size > limit) || len(line) != min(size, limit) {
				t.Fatalf("a line of %d bytes gave %d bytes and %v", size, len(line), err)
			}
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last line: %v", err)
		}
	})
}
