//go:build realservice && linux

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// alternate runs two things in turn, so that a busy machine slows both, and returns the median time of each in milliseconds.
func alternate(b *testing.B, first, second func()) (float64, float64) {
	first()
	second()
	var times [2][]time.Duration
	for b.Loop() {
		for i, run := range []func(){first, second} {
			start := time.Now()
			run()
			times[i] = append(times[i], time.Since(start))
		}
	}
	median := func(list []time.Duration) float64 {
		slices.Sort(list)
		return list[len(list)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	return median(times[0]), median(times[1])
}

// BenchmarkSandboxStart runs true in each sandbox. Ours includes its checkpoint and the overlays of three caches.
func BenchmarkSandboxStart(b *testing.B) {
	for _, files := range []int{700, 7000} {
		b.Run(fmt.Sprint(files, "files"), func(b *testing.B) {
			box := newBox(b, bottest.Start(b, "")).withFiles(files)
			box.outside("mkdir -p ~/.npm ~/.cache/go-build ~/go/pkg")
			node, srt := realtest.Path(b, "conda/bin/node"), realtest.Path(b, "srt/node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js")
			run := func(argv ...string) func() {
				return func() { bottest.Spawn(b, box.command(argv...)).Expect(0) }
			}
			ours, theirs := alternate(b, run(bottest.Binary(b), "sandbox", "--", "true"), run(node, srt, "true"))
			b.ReportMetric(ours, "bot-ms")
			b.ReportMetric(theirs, "srt-ms")
			b.ReportMetric(theirs/ours, "times-faster")
		})
	}
}

// BenchmarkSandboxWarmBuild builds this repository's bot with the user's own warm cache, in a running sandbox and outside.
// One case changes nothing, and the other compiles the main package and links it.
func BenchmarkSandboxWarmBuild(b *testing.B) {
	box := newBox(b, bottest.New(b, ""))
	goEnv, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOMOD").Output()
	box.must(err)
	paths := strings.Split(string(goEnv), "\n")
	box.Env = append(box.Env, "PATH=/usr/bin:/bin:"+filepath.Dir(realtest.Program(b, "go")), "GOCACHE="+paths[0], "GOMODCACHE="+paths[1], "CGO_ENABLED=0", "GOPROXY=off")
	const build = "go build -trimpath -tags goolm -o bin/bot ./cmd/bot"
	box.outside("git -C '" + filepath.Dir(paths[2]) + "' archive HEAD | tar x && " + build)
	in, out := box.shell(box.sandboxed(commandLoop)), box.shell(box.command("/bin/bash", "-c", commandLoop))
	for name, command := range map[string]string{"unchanged": build, "edited": "echo // $RANDOM >> cmd/bot/main.go; " + build} {
		b.Run(name, func(b *testing.B) {
			run := func(s *shell, output string) func() {
				return func() { s.run(strings.Replace(command, "bin/bot", output, 1), "status=0") }
			}
			inside, outside := alternate(b, run(in, "bin/inside"), run(out, "bin/outside"))
			b.ReportMetric(inside, "inside-ms")
			b.ReportMetric(outside, "outside-ms")
			b.ReportMetric(100*(inside/outside-1), "%-slower")
		})
	}
}
