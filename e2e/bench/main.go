//go:build linux

// Command bench measures the gateway and OpenClaw side by side, with one load
// generator, one protocol and one fake Telegram, and prints a Markdown table.
// The package's Go benchmarks measure the goals that have no counterpart in OpenClaw.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"approvalbot/internal/realtest"
)

// options are the flags, and what follows from them.
type options struct {
	bot, only, dir  string
	parts           []string
	starts, samples int
	rounds          int
	loadFor         time.Duration
}

func main() {
	log.SetFlags(0)
	var o options
	cache, _ := os.UserCacheDir() // without one, the working folder will do
	flag.StringVar(&o.bot, "bot", "", "the binary to measure (default: build it)")
	flag.StringVar(&o.only, "only", "", "measure one side: ours or openclaw")
	flag.StringVar(&o.dir, "dir", cmp.Or(cache, "."), "a folder on a real disk, for state")
	flag.IntVar(&o.starts, "starts", 3, "how many starts to time")
	flag.IntVar(&o.rounds, "rounds", 5, "how many turns each side takes at cycles")
	flag.IntVar(&o.samples, "samples", 200, "how many chat approvals to time")
	flag.DurationVar(&o.loadFor, "for", 3*time.Second, "how long to run cycles at each width in a turn")
	parts := flag.String("rows", strings.Join(allParts, ","), "what to measure")
	flag.Parse()
	o.parts = strings.Split(*parts, ",")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func (o options) wants(part string) bool { return slices.Contains(o.parts, part) }

func (o options) run(ctx context.Context) (err error) {
	switch {
	case slices.ContainsFunc(o.parts, func(part string) bool { return !slices.Contains(allParts, part) }):
		return fmt.Errorf("-rows takes some of %s", strings.Join(allParts, ","))
	case o.only != "" && o.only != "ours" && o.only != "openclaw":
		return errors.New("-only takes ours or openclaw")
	case o.starts < 1 || o.rounds < 1 || o.samples < 1 || o.loadFor <= 0:
		return errors.New("-starts, -rounds, -samples and -for must be positive")
	}
	o.dir, err = scratch(o.dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(o.dir)

	ours, theirs := new(entrant), new(entrant)
	var field []*entrant
	if o.only != "openclaw" {
		o.bot, err = binary(ctx, o.bot, o.dir)
		if err != nil {
			return err
		}
		ours.side, field = approvalbot(o.bot), append(field, ours)
	}
	if o.only != "ours" {
		theirs.side, err = openClaw(realtest.Tools())
		if err != nil {
			return err
		}
		field = append(field, theirs)
	}
	if err := o.measure(ctx, field); err != nil {
		return err
	}
	printTable(os.Stdout, theirs.figures(), ours.figures())
	return nil
}

// scratch makes a folder under parent, which must be where a sync reaches a disk.
func scratch(parent string) (string, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(parent, &fs); err != nil {
		return "", fmt.Errorf("%s: %w; choose a folder with -dir", parent, err)
	}
	if kind := uint32(fs.Type); kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC {
		return "", fmt.Errorf("%s is in memory, where a sync costs nothing; choose a folder on a disk with -dir", parent)
	}
	dir, err := os.MkdirTemp(parent, "bench")
	if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func binary(ctx context.Context, given, dir string) (string, error) {
	if given != "" {
		return filepath.Abs(given)
	}
	path := filepath.Join(dir, "bot")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-tags", "goolm", "-ldflags", "-s -w", "-o", path, "approvalbot/cmd/bot")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return path, build.Run()
}
