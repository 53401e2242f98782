package phone

import (
	"testing"

	"approvalbot/core/approval"
)

func TestParseTakesNumbersAsPeopleCopyThem(t *testing.T) {
	for text, want := range map[string]approval.UserID{
		"+15550100001":                          "+15550100001",
		" +1 (555) 010-0001 ":                   "+15550100001",
		"\u202a+1\u00a0555\u2011010.0001\u202c": "+15550100001",
		"+39 06 5550 1000":                      "+390655501000",
		"5550100001":                            "",
		"0015550100001":                         "",
		"+44 (0)20 7946 0000":                   "",
		"+0155501000":                           "",
		"+1555010x001":                          "",
		"+1555":                                 "",
		"+1555010000112345":                     "",
	} {
		if got, ok := Parse(text); got != want || ok != (want != "") {
			t.Errorf("Parse(%q) = %q, %t; want %q", text, got, ok, want)
		}
	}
}

func FuzzParseIsCanonical(f *testing.F) {
	f.Add("+1 (555) 010-0001")
	f.Fuzz(func(t *testing.T, text string) {
		if number, ok := Parse(text); ok {
			if again, _ := Parse(string(number)); again != number {
				t.Errorf("%q gave %q, and that gave %q", text, number, again)
			}
		}
	})
}
