//go:build linux

package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"approvalbot/agents/checkpoint"
	"approvalbot/agents/sandbox/guard"
	"approvalbot/agents/sandbox/inside"
	"approvalbot/core/approval"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

// launcher is the sandbox's side outside.
type launcher struct {
	Options
	plan        *plan
	checkpoints *checkpoint.Project
	cleanup     *cleanup

	bubblewrap bubblewrap
	process    *exec.Cmd
	// bwrapErrors is bubblewrap's own output.
	bwrapErrors bytes.Buffer
	init        *control
	// forwarded are the listed hosts that are on loopback.
	forwarded []config.HostPattern

	// working is set once the agent has made a tool call, and fetching once one was for a web page.
	working, fetching atomic.Bool
	// finding lets one question to init be open at a time, and found takes its answer.
	finding sync.Mutex
	found   chan process
}

// Run runs a program in a sandbox and returns its status, or 128 plus the signal that ended it.
// After an error nothing ran. It takes the writable folders off this process's PATH.
func Run(ctx context.Context, o Options) (int, error) {
	if inside.Active() {
		return 0, &guard.UnavailableError{Cause: "this is a sandbox already", Fix: "Run the program without bot sandbox"}
	}
	p, err := newPlan(o)
	if err != nil {
		return 0, err
	}
	l := &launcher{Options: o, plan: p, found: make(chan process, 1)}
	l.bubblewrap, err = findBubblewrap(ctx)
	if err != nil {
		return 0, err
	}
	if _, err := exec.LookPath("git"); err != nil {
		return 0, &guard.UnavailableError{Cause: "git is not installed, and checkpoints need it", Fix: "Install it, as in: sudo apt install git"}
	}

	// The checkpoint is taken while the sandbox is built, and the program starts after both.
	var first checkpoint.Checkpoint
	saved := make(chan error, 1)
	go func() {
		var err error
		l.checkpoints, err = checkpoint.Open(ctx, o.StateDir, p.project.root)
		if err == nil {
			first, err = l.checkpoints.Take(ctx, "start of "+mask.Line(filepath.Base(o.Argv[0])))
		}
		saved <- err
	}()
	files, err := l.build(ctx)
	if l.cleanup != nil {
		defer l.cleanup.finish(l.Gateway)
	}
	if l.process != nil {
		defer l.stop()
	}
	if err := cmp.Or(err, <-saved); err != nil {
		return 0, err
	}
	l.announce(ctx, first)
	return l.run(ctx, files)
}

// build starts bubblewrap, and returns the files that init opened inside.
func (l *launcher) build(ctx context.Context) ([]*os.File, error) {
	p := l.plan
	if err := p.complete(ctx, l.Options); err != nil {
		return nil, err
	}
	open := leftovers{StateDir: l.StateDir, Cards: map[string]bool{}}
	if l.Caller.Session == "" {
		l.Caller.Session = approval.SessionKey("sandbox-" + strings.ToLower(rand.Text()[:12]))
		open.Session = &l.Caller
	}
	if !l.TokenNamesAgent {
		l.Caller.Agent = cmp.Or(l.Caller.Agent, approval.AgentID(p.agent.name))
	}
	s := setup{
		Program: p.program, Argv: p.argv, Env: p.insideEnviron(l.SecretEnv).list(),
		Files: p.files, Rules: p.rules(), Agent: p.agent.name,
		Terminal: terminalLike(l.Stdin, l.Stdout), StderrToo: term.IsTerminal(int(l.Stderr.Fd())),
	}
	// The gateway's JSON would turn such a path into another, and policy would judge that one.
	for _, path := range slices.Concat(s.Rules.Shared, s.Rules.Pinned, []string{s.Program}) {
		if !utf8.ValidString(path) {
			return nil, fmt.Errorf("%q is not UTF-8, so it cannot be guarded; rename it", path)
		}
	}
	for _, host := range l.listedHosts() {
		address, local := host.Loopback()
		if local && !slices.Contains(s.Forward, address.String()) {
			// localhost keeps its name, since its server may listen on either address.
			if host.Host != "localhost" {
				host.Host = address.Addr().String()
			}
			s.Forward = append(s.Forward, address.String())
			l.forwarded = append(l.forwarded, host)
		}
	}
	if err := l.startBubblewrap(open); err != nil {
		return nil, err
	}
	_ = l.init.Encode(s) // if bubblewrap has failed, the read below says so
	files, err := inside.ReceiveFiles(l.init.conn, firstForwardFile+len(s.Forward)+1)
	if err != nil {
		l.stop()
		return nil, l.bubblewrap.explain(l.bwrapErrors.String())
	}
	return files, l.awaitReport()
}

func (l *launcher) startBubblewrap(open leftovers) (err error) {
	// Descriptors that the user's shell left open must not pass into the sandbox.
	if err := unix.CloseRange(3, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return &guard.UnavailableError{Cause: fmt.Sprintf("the kernel is too old (close_range: %v)", err), Fix: "The sandbox needs Linux 5.19 or later"}
	}
	l.cleanup, err = startCleanup(l.plan, open)
	if err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	theirs := os.NewFile(uintptr(pair[1]), "control")
	defer theirs.Close()
	l.init, err = newControl(os.NewFile(uintptr(pair[0]), "control"))
	if err != nil {
		return err
	}
	cmd, err := l.bubblewrap.command(l.plan, theirs, l.Stdin, l.Stdout, l.Stderr, l.cleanup.held)
	if err != nil {
		return err
	}
	cmd.Stderr = &l.bwrapErrors
	if err := cmd.Start(); err != nil {
		return err
	}
	l.process = cmd
	return nil
}

// stop ends the sandbox if it is still there: init exits when its socket closes.
func (l *launcher) stop() {
	l.init.conn.Close()
	_ = l.process.Wait() // run has the status, or there is an error to report
}

func (l *launcher) awaitReport() error {
	var r report
	switch err := l.init.Decode(&r); {
	case err != nil:
		l.stop()
		return fmt.Errorf("the sandbox ended as it started: %s", cmp.Or(strings.TrimSpace(l.bwrapErrors.String()), err.Error()))
	case r.Unavailable != nil:
		return r.Unavailable
	case r.NotFound:
		return fmt.Errorf("%s%w", strings.TrimSuffix(r.Failure, ErrNotFound.Error()), ErrNotFound)
	case r.Failure != "":
		return errors.New("nothing was run: " + r.Failure)
	}
	return nil
}

// run serves the sandbox until its program ends.
func (l *launcher) run(ctx context.Context, files []*os.File) (status int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var services sync.WaitGroup
	defer services.Wait()
	defer cancel()
	count := firstForwardFile + len(l.forwarded)
	listeners := make([]net.Listener, count)
	for i, file := range files[:count] {
		listeners[i], err = net.FileListener(file)
		if err != nil {
			return 0, err
		}
		file.Close()
		context.AfterFunc(ctx, func() { listeners[i].Close() })
	}
	services.Go(func() { l.serveRelay(ctx, listeners[relayFile]) })
	services.Go(func() { l.serveNetwork(ctx, listeners[proxyFile], listeners[firstForwardFile:]) })
	services.Go(func() { l.serveLeaving(ctx, listeners[leaveFile]) })

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer close(signals)
	defer signal.Stop(signals)
	var screen *terminal
	if len(files) > count {
		screen, err = attachTerminal(l.Stdin, l.Stdout, files[count])
		if err != nil {
			return 0, err
		}
		// A command that left may hold the terminal too, so it is ended first.
		defer screen.detach()
		defer cancel()
		defer l.stop()
	}
	if err := cmp.Or(l.init.Encode(order{}), l.awaitReport()); err != nil {
		return 0, err
	}
	go l.passSignals(signals, screen)
	l.follow(screen)
	l.stop()
	if status := l.process.ProcessState.ExitCode(); status >= 0 {
		return status, nil
	}
	return 128 + int(syscall.SIGKILL), nil
}

// passSignals hands the signals that reach the launcher to the program, until the channel is closed.
func (l *launcher) passSignals(signals <-chan os.Signal, screen *terminal) {
	for s := range signals {
		if s == syscall.SIGWINCH && screen != nil {
			screen.resize()
			continue
		}
		_ = l.init.Encode(order{Signal: s.(syscall.Signal)}) // follow notices an init that has gone
	}
}

// follow takes init's reports until it has ended.
func (l *launcher) follow(screen *terminal) {
	defer close(l.found)
	for {
		var r report
		switch err := l.init.Decode(&r); {
		case err != nil:
			return
		case r.Process != nil:
			l.found <- *r.Process
		case r.Stopped && screen != nil:
			screen.suspend()
			_ = l.init.Encode(order{Signal: syscall.SIGCONT}) // the next read fails too
		}
	}
}

// caller is who asks, whatever the inside claims. Its account of why is passed on, and cards show that as a claim.
func (l *launcher) caller(claimed wire.Caller) wire.Caller {
	caller := l.Caller
	caller.Context = claimed.Context
	return caller
}

// announce says in three lines what the sandbox is.
func (l *launcher) announce(ctx context.Context, first checkpoint.Checkpoint) {
	p := l.plan
	var writable []string
	for _, dir := range p.workspace {
		writable = append(writable, shorten(dir, p.home))
	}
	private, hidden, network := "/tmp and caches", "the rest of your home folder, credentials", "loopback"
	if p.agent.name != "" {
		writable, network = append(writable, string(p.agent.name)+"'s conversations"), "loopback, the model"
	}
	if len(p.hidden) > 0 {
		hidden += " (here: " + sample(p.hidden) + ")"
	}
	if len(l.Config.AllowHosts) > 0 {
		network += ", sandbox.allowHosts"
	}
	lines := []string{
		fmt.Sprintf("writable: %s; %s are private. `bot undo %d` comes back to now.", strings.Join(writable, ", "), private, first.ID),
		"hidden: " + hidden + ", secret variables and sockets.",
		"network: " + network + ". Any other host asks, and so does `bot run -- COMMAND`, which runs outside.",
	}
	if first.Omitted != "" {
		lines = append(lines, first.Omitted)
	}
	if p.agent.name != "" {
		if _, err := l.Gateway.Status(ctx); err != nil {
			lines = append(lines, "every tool call will be refused while "+err.Error())
		}
	}
	for _, line := range lines {
		fmt.Fprintln(l.Notices, "bot:", mask.Line(line))
	}
}

// sample names the first few of a list.
func sample(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
