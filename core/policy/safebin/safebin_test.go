package safebin

import (
	"testing"

	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

func TestProfilesHoldToTheirExamples(t *testing.T) {
	t.Parallel()
	for name, f := range builtInFilters() {
		if len(f.accepts) == 0 || len(f.refuses) == 0 {
			t.Errorf("%s lacks examples", name)
		}
		filter := Filters(setting.ExecConfig{SafeBins: []string{name}})[name]
		for want, examples := range map[bool][]string{true: f.accepts, false: f.refuses} {
			for _, args := range examples {
				if _, why := filter.Refuse(shell.ReadText(name + " " + args).Calls[0].Args()); (why == "") != want {
					t.Errorf("%s %s: got %q", name, args, why)
				}
			}
		}
	}
}
