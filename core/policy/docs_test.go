package policy

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/setting"
)

func TestTheManualsExamplesGetTheirVerdicts(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/policy.md")
	must(t, err)
	var w *world
	examples := 0
	for block := range strings.SplitSeq(string(page), "\n```") {
		switch language, body, _ := strings.Cut(block, "\n"); language {
		case "json":
			strict := json.NewDecoder(strings.NewReader(body))
			strict.DisallowUnknownFields()
			must(t, strict.Decode(new(setting.ExecConfig)))
			w = newWorld(t, body)
			w.query.Command.Launcher = exchange.ByBot
			w.write(w.bin+"/fold", "")
			for _, name := range []string{"ls", "report.py", "build.js", "setup.js"} {
				w.write(name, "1")
			}
		case "text":
			for line := range strings.SplitSeq(body, "\n") {
				verdict, command, _ := strings.Cut(line, " ")
				w.want(decode[exchange.Outcome](t, `"`+verdict+`"`), strings.TrimSpace(command))
				examples++
			}
		}
	}
	if examples < 30 {
		t.Errorf("found only %d examples", examples)
	}
}
