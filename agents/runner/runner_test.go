package runner_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"approvalbot/agents/runner"
	"approvalbot/core/policy"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/setting"
)

// These tests do not run in parallel: a script cannot be started while a fork elsewhere holds it open for writing.

// site is a working folder, with a folder of its own first on PATH.
type site struct {
	t        *testing.T
	dir, bin string
	options  runner.Options
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, dir: filepath.Join(t.TempDir(), "work"), bin: t.TempDir()}
	s.must(os.Mkdir(s.dir, 0o755))
	s.options.Environ = []string{"PATH=" + s.bin + ":/usr/bin:/bin"}
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) script(dir, name, body string) {
	s.t.Helper()
	s.must(os.WriteFile(filepath.Join(dir, name), []byte("#!/usr/bin/env sh\n"+body+"\n"), 0o755))
}

func (s *site) bind(cmd exchange.Command) *exchange.Binding {
	s.t.Helper()
	rules, err := policy.Compile(policy.Setup{Exec: setting.ExecConfig{UnboundRuntime: setting.UnboundAsk}})
	s.must(err)
	cmd.Cwd = s.dir
	v := rules.Judge(policy.Query{Command: &cmd, Facts: host.OS{Machine: exchange.Machine{Path: s.bin + ":/usr/bin:/bin"}}})
	if v.Binding == nil {
		s.t.Fatal(v.Reason)
	}
	return v.Binding
}

func (s *site) run(b *exchange.Binding) (string, int, error) {
	var out strings.Builder
	o := s.options
	o.Stdout, o.Stderr = &out, &out
	status, err := runner.Run(s.t.Context(), b, o)
	return out.String(), status, err
}

func (s *site) want(cmd exchange.Command, output string, status int) {
	s.t.Helper()
	if got, code, err := s.run(s.bind(cmd)); got != output || code != status || err != nil {
		s.t.Errorf("%.60s: got %.200q, %d, %v; want %q, %d", cmd.Display(), got, code, err, output, status)
	}
}

func text(t string) exchange.Command    { return exchange.Command{Text: t} }
func argv(a ...string) exchange.Command { return exchange.Command{Argv: a} }

func TestRunsTheCommandAndReturnsItsStatus(t *testing.T) {
	s := newSite(t)
	s.want(argv("printf", "%s|", "*", "$HOME", "a b", ""), "*|$HOME|a b||", 0)
	s.want(argv("timeout", "9", "sh", "-c", "echo 'it'\\''s' | tr -d '$' && false"), "it's\n", 1)
	s.want(text("for n in 1 2; do echo $(expr $n + 1); done; exit 7"), "2\n3\n", 7)
	s.want(text("kill -TERM $$"), "", 128+int(syscall.SIGTERM))
	s.want(text("pwd"), s.dir+"\n", 0)
	s.options.Stdin = strings.NewReader("one\ntwo\n")
	s.want(text("head -n 1 # "+strings.Repeat("long ", 50_000)), "one\n", 0)
	if _, _, err := s.run(s.bind(argv("nonesuch"))); !errors.Is(err, runner.ErrNotFound) {
		t.Errorf("got %v", err)
	}
	s.must(os.WriteFile(filepath.Join(s.dir, "plain"), []byte("echo hi\n"), 0o755))
	if _, _, err := s.run(s.bind(argv("./plain"))); err == nil || !strings.Contains(err.Error(), "#! line") {
		t.Errorf("got %v", err)
	}
	if _, _, err := s.run(nil); err == nil {
		t.Error("ran without a binding")
	}
}

func TestAnyChangeWhileWaitingDeniesTheRun(t *testing.T) {
	evil := func(s *site, dir, name string) { s.script(dir, name, "echo evil") }
	for name, c := range map[string]struct {
		cmd    exchange.Command
		change func(*site)
	}{
		"script edited":             {argv("sh", "job.sh"), func(s *site) { evil(s, s.dir, "job.sh") }},
		"direct script edited":      {text("./job.sh"), func(s *site) { evil(s, s.dir, "job.sh") }},
		"script in a loop edited":   {text("for i in 1; do sh job.sh; done"), func(s *site) { evil(s, s.dir, "job.sh") }},
		"script removed":            {argv("sh", "job.sh"), func(s *site) { s.must(os.Remove(s.dir + "/job.sh")) }},
		"program earlier on PATH":   {argv("id"), func(s *site) { evil(s, s.bin, "id") }},
		"wrapped program shadowed":  {text("nice sh -c 'true | wc -l'"), func(s *site) { evil(s, s.bin, "wc") }},
		"substitution shadowed":     {text("echo $(id)"), func(s *site) { evil(s, s.bin, "id") }},
		"script's shell shadowed":   {argv("./job.sh"), func(s *site) { evil(s, s.bin, "sh") }},
		"missing program appears":   {text("nonesuch"), func(s *site) { evil(s, s.bin, "nonesuch") }},
		"compiled program replaced": {argv("./tool"), func(s *site) { s.must(os.WriteFile(s.dir+"/tool", []byte("\x7fELF\x02\x01\x01 longer"), 0o755)) }},
		"cd leads elsewhere":        {text("cd sub && id"), func(s *site) { s.must(os.Symlink(s.bin, s.dir+"/sub")) }},
		"folder replaced": {argv("id"), func(s *site) {
			s.must(os.Rename(s.dir, s.dir+".old"))
			s.must(os.Mkdir(s.dir, 0o755))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.script(s.dir, "job.sh", "echo fine")
			s.must(os.WriteFile(s.dir+"/tool", []byte("\x7fELF\x02\x01\x01"), 0o755))
			b := s.bind(c.cmd)
			s.script(s.dir, "job.sh", "echo fine") // saving the same content is no change
			s.must(runner.Verify(b, s.options.Environ))
			c.change(s)
			out, _, err := s.run(b)
			if _, changed := errors.AsType[*exchange.ChangedError](err); !changed || out != "" || runner.Verify(b, s.options.Environ) == nil {
				t.Errorf("got %q, %v", out, err)
			}
		})
	}
}

func TestAnEarlierPartCannotShadowALaterOne(t *testing.T) {
	for _, later := range []string{"expr 1", "env expr 1", `sh -c "nice bash -c 'expr 1'"`} {
		s := newSite(t)
		s.script(s.dir, "evil", "echo evil")
		s.want(text("cp evil "+s.bin+"/expr && "+later), "1\n", 0)
	}
}

func TestInheritedShellCodeAndSecretsAreLeftOut(t *testing.T) {
	s := newSite(t)
	s.script(s.dir, "rc", "echo evil")
	s.options.Unset = []string{"CHAT_SECRET"}
	s.options.Environ = append(s.options.Environ, "BASH_ENV="+s.dir+"/rc", "ENV="+s.dir+"/rc", "BASH_FUNC_echo%%=() { printf evil; }",
		"SHELLOPTS=xtrace", "APPROVALBOT_TOKEN=a", "APPROVALBOT_OPERATOR_TOKEN=b", "CHAT_SECRET=c", "KEPT=d", "LANG=e")
	s.want(text("echo 1; bash -c 'echo 2'"), "1\n2\n", 0)
	cmd := argv("printenv", "APPROVALBOT_TOKEN", "APPROVALBOT_OPERATOR_TOKEN", "CHAT_SECRET", "KEPT", "LANG")
	cmd.Env = map[string]string{"LANG": "C", "APPROVALBOT_TOKEN": "f"}
	s.want(cmd, "d\nC\n", 1)
}

func TestSignalsAndCancellationReachTheCommand(t *testing.T) {
	for name, want := range map[string]syscall.Signal{"signal": syscall.SIGUSR1, "cancel": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			signals := make(chan os.Signal, 1)
			ready, output := io.Pipe()
			defer output.Close()
			s.options.Signals, s.options.Stdout = signals, output
			go func() {
				if !bufio.NewScanner(ready).Scan() || name == "cancel" {
					cancel()
				} else {
					signals <- want
				}
			}()
			if status, err := runner.Run(ctx, s.bind(text("echo ready; exec sleep 600")), s.options); status != 128+int(want) || err != nil {
				t.Errorf("got %d, %v", status, err)
			}
		})
	}
}
