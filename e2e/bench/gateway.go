//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"approvalbot/core/chat"
)

const systemPath = "/usr/bin:/bin"

// gateway is a fresh install of one side, running.
type gateway struct {
	*side
	home     string
	port     int
	telegram *telegram
	cmd      *exec.Cmd
	exited   context.Context
	// startup ran from the launch until it had both greeted a client and polled Telegram.
	startup time.Duration
}

func start(ctx context.Context, s *side, dir string) (*gateway, error) {
	g := &gateway{side: s, telegram: newTelegram()}
	if err := g.install(dir); err != nil {
		return nil, err
	}
	output, err := os.Create(g.logFile())
	if err != nil {
		return nil, err
	}
	defer output.Close()
	g.cmd = g.command(ctx, s.serve)
	g.cmd.Stdout, g.cmd.Stderr = output, output
	g.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	launched := time.Now()
	if err := g.cmd.Start(); err != nil {
		return nil, err
	}
	var exit context.CancelFunc
	g.exited, exit = context.WithCancel(context.Background())
	go func() {
		defer exit()
		_ = g.cmd.Wait() // its log says why
	}()
	if err := g.awaitReady(launched); err != nil {
		g.stop()
		return nil, fmt.Errorf("it did not start: %w%s", err, g.logTail())
	}
	g.startup = time.Since(launched)
	return g, nil
}

func (g *gateway) install(dir string) (err error) {
	g.home, err = os.MkdirTemp(dir, "home")
	if err != nil {
		return err
	}
	probe, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	g.port = probe.Addr().(*net.TCPAddr).Port
	ids := make([]string, approvers)
	for i := range ids {
		ids[i] = strconv.Itoa(firstChat + i)
	}
	users, err := json.Marshal(ids)
	config := fmt.Appendf(nil, g.config, g.port, token, g.telegram.URL, users, g.home)
	return cmp.Or(err, probe.Close(), os.Mkdir(filepath.Join(g.home, "tmp"), 0o700), os.Mkdir(g.state(), 0o700),
		os.WriteFile(filepath.Join(g.state(), g.configFile), config, 0o600))
}

func (g *gateway) awaitReady(launched time.Time) error {
	ctx, cancel := context.WithTimeout(g.exited, patience)
	defer cancel()
	for {
		_, err := dial(ctx, g.port)
		if err == nil {
			return g.telegram.polled.await(ctx)
		}
		// Trying after each hundredth of the time so far is as exact for a slow start as for a quick one.
		if chat.Pause(ctx, max(time.Millisecond/2, time.Since(launched)/100)) != nil {
			return err
		}
	}
}

func (g *gateway) state() string   { return filepath.Join(g.home, "state") }
func (g *gateway) logFile() string { return filepath.Join(g.home, "output.log") }

func (g *gateway) command(ctx context.Context, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = g.home, append(g.env(g.state()), "HOME="+g.home, "TMPDIR="+filepath.Join(g.home, "tmp"))
	return cmd
}

func (g *gateway) logTail() string {
	output, _ := os.ReadFile(g.logFile()) // it only adds to another error
	return "\nits log ends:\n" + string(output[max(0, len(output)-2000):])
}

// stop kills the process group that start made.
func (g *gateway) stop() {
	_ = syscall.Kill(-g.cmd.Process.Pid, syscall.SIGKILL) // it may have ended
	<-g.exited.Done()
	g.telegram.Close()
}
