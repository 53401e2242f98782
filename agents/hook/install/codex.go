package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"approvalbot/agents/hook"
)

// codexHook is a hook as Codex lists it.
type codexHook struct {
	Key     string `json:"key"`
	Command string `json:"command"`
	Enabled bool   `json:"enabled"`
	Hash    string `json:"currentHash"`
	Trust   string `json:"trustStatus"`
}

func (h codexHook) runs() bool { return h.Enabled && (h.Trust == "trusted" || h.Trust == "managed") }

// checkTrust adds to a report which entries Codex would skip in a folder, as it does without a word.
func (t Target) checkTrust(ctx context.Context, dir string, report *Report) {
	var hooks []codexHook
	err := t.withCodex(ctx, func(server *hook.AppServer) (err error) {
		hooks, err = ourHooks(ctx, server, dir)
		return err
	})
	skipped := slices.DeleteFunc(hooks, codexHook.runs)
	gate := slices.IndexFunc(skipped, func(h codexHook) bool { return strings.HasSuffix(h.Command, string(refusing)) })
	var detail string
	switch {
	case err != nil:
		detail = "Codex skips a hook that it has not trusted, and its trust could not be confirmed: " + err.Error()
	case gate < 0:
		report.Outdated = report.Outdated || len(skipped) > 0
		return
	case skipped[gate].Enabled:
		detail = "Codex has not trusted the hook, so it skips it and nothing is gated"
	default:
		detail = "the hook is turned off in Codex, so nothing is gated"
	}
	report.Problems = append(report.Problems, Problem{detail, "run `" + report.Reinstall() + "`, or start codex and trust the hook under /hooks"})
}

// trust has Codex record, in its own config, that our hooks as they stand may run.
func (t Target) trust(ctx context.Context) error {
	return t.withCodex(ctx, func(server *hook.AppServer) error {
		hooks, err := ourHooks(ctx, server, filepath.Dir(t.Path))
		if err != nil {
			return err
		}
		type state struct {
			Hash    string `json:"trusted_hash"`
			Enabled bool   `json:"enabled"`
		}
		states := map[string]state{}
		for _, h := range hooks {
			states[h.Key] = state{h.Hash, true}
		}
		return server.Call(ctx, "config/value/write", fmt.Sprintf(`{"keyPath":"hooks.state","mergeStrategy":"upsert","value":%s}`, encode(states)), new(struct{}))
	})
}

// withCodex runs `codex app-server` for as long as use takes.
func (t Target) withCodex(ctx context.Context, use func(*hook.AppServer) error) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "codex", "app-server")
	cmd.Dir = filepath.Dir(t.Path)
	cmd.Env = append(os.Environ(), "CODEX_HOME="+cmd.Dir)
	// npm's codex is a launcher, which can pass on this signal but not a kill.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, time.Second
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = stdout.Close() })
	defer func() {
		_ = stdin.Close()
		cancel()
		_ = cmd.Wait() // it was told to stop
	}()
	in, out := json.NewEncoder(stdin), json.NewDecoder(stdout)
	server := &hook.AppServer{
		Read:  func(_ context.Context, v any) error { return out.Decode(v) },
		Write: func(_ context.Context, v any) error { return in.Encode(v) },
	}
	if err := server.Call(ctx, "initialize", `{"clientInfo":{"name":"approvalbot","version":"1"}}`, new(struct{})); err != nil {
		return err
	}
	return use(server)
}

func ourHooks(ctx context.Context, server *hook.AppServer, dir string) ([]codexHook, error) {
	var list struct {
		Data []struct {
			Hooks    []codexHook
			Warnings []string
		}
	}
	if err := server.Call(ctx, "hooks/list", fmt.Sprintf(`{"cwds":[%s]}`, encode(dir)), &list); err != nil {
		return nil, err
	}
	var ours []codexHook
	var warnings []string
	for _, folder := range list.Data {
		warnings = append(warnings, folder.Warnings...)
		for _, h := range folder.Hooks {
			if parseShellText(hook.Codex, h.Command) != nil {
				ours = append(ours, h)
			}
		}
	}
	if len(ours) == 0 {
		return nil, fmt.Errorf("it does not load the hook, so hooks are off in its config or this project's, or it cannot read the file (its warnings: %q)", warnings)
	}
	return ours, nil
}
