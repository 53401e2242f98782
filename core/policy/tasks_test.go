package policy

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
)

// BenchmarkTasks judges whole tasks in each way of asking, with the preset and no grants. APPROVALBOT_TASKS names a gzipped
// file of {"commands":[…]} lines whose project was /testbed. With -v it lists what asks when following, and inside the sandbox.
func BenchmarkTasks(b *testing.B) {
	file, err := os.Open(os.Getenv("APPROVALBOT_TASKS"))
	if err != nil {
		b.Skip("set APPROVALBOT_TASKS to a file of tasks")
	}
	defer file.Close()
	lines, err := gzip.NewReader(file)
	must(b, err)
	type task struct{ Commands []string }
	var tasks []task
	for decoder := json.NewDecoder(lines); decoder.More(); {
		tasks = append(tasks, task{})
		must(b, decoder.Decode(&tasks[len(tasks)-1]))
	}
	w := newWorld(b, `{"preset":"coding"}`)
	w.git(w.home, "init -q testbed")
	w.host.Machine.Path = w.bin + ":/usr/bin:/bin"
	rules, project := w.rules(), w.home+"/testbed"

	for _, way := range []exchange.Way{exchange.Strict, exchange.Follow, exchange.Inside} {
		b.Run("way="+string(way), func(b *testing.B) {
			var cards []int
			commands, asked := 0, 0
			for b.Loop() {
				cards, commands, asked = make([]int, len(tasks)), 0, 0
				for i, task := range tasks {
					for _, text := range task.Commands {
						cmd := exchange.Command{Text: strings.ReplaceAll(text, "/testbed", project), Cwd: project, Launcher: exchange.ByAgent}
						v := rules.Judge(Query{Command: &cmd, Facts: host.Survey(cmd, w.host), Asking: exchange.Asking{Way: way}})
						commands++
						if v.Outcome == exchange.Allow && v.Leaves == nil {
							continue
						}
						cards[i]++
						asked++
						if testing.Verbose() && way != exchange.Strict {
							b.Logf("%v: %s", v.Outcome, v.Reason)
						}
					}
				}
			}
			slices.Sort(cards)
			b.ReportMetric(100*float64(asked)/float64(commands), "%ask")
			b.ReportMetric(float64(cards[len(cards)/2]), "cards/median-task")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*commands), "µs/command")
		})
	}
}
