//go:build linux

package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"approvalbot/core/policy"
)

// allowlist is a developer's usual one.
const allowlist = `[
	{"pattern": "ls"}, {"pattern": "cat"}, {"pattern": "grep"}, {"pattern": "find"}, {"pattern": "git"}, {"pattern": "echo"},
	{"pattern": "pwd"}, {"pattern": "cd"}, {"pattern": "true"}, {"pattern": "false"}, {"pattern": "sed", "argPattern": "^-n"}
]`

// timedPasses over the corpus follow one that warms up.
const timedPasses = 3

//go:embed policy.mjs
var theirEvaluator string

// trial is what both evaluators get. They judge the commands and run none.
type trial struct {
	Commands  []string        `json:"commands"`
	Allowlist json.RawMessage `json:"allowlist"`
	Cwd       string          `json:"cwd"`
	Passes    int             `json:"passes"`

	home string
}

func newTrial(corpus, dir string) (t trial, err error) {
	t = trial{Allowlist: json.RawMessage(allowlist), Passes: timedPasses}
	data, err := os.ReadFile(corpus)
	for lines := json.NewDecoder(bytes.NewReader(data)); err == nil && lines.More(); {
		var line struct{ Command string }
		err = lines.Decode(&line)
		t.Commands = append(t.Commands, line.Command)
	}
	if err != nil {
		return t, fmt.Errorf("read the corpus: %w", err)
	} else if len(t.Commands) == 0 {
		return t, fmt.Errorf("%s holds no commands", corpus)
	}
	if t.home, err = os.MkdirTemp(dir, "home"); err != nil {
		return t, err
	}
	t.Cwd = filepath.Join(t.home, "app")
	return t, os.Mkdir(t.Cwd, 0o700)
}

// timing covers the timed passes.
type timing struct {
	Allowed int           `json:"allowed"`
	Elapsed time.Duration `json:"elapsedNs"`
}

func (t trial) mean(of timing) time.Duration {
	log.Printf("  %d of %d commands are allowed", of.Allowed/t.Passes, len(t.Commands))
	return of.Elapsed / time.Duration(t.Passes*len(t.Commands))
}

// ourPolicy includes, as theirs does, finding each executable on the disk.
func ourPolicy(_ context.Context, corpus, dir string) (time.Duration, error) {
	t, err := newTrial(corpus, dir)
	if err != nil {
		return 0, err
	}
	var setup policy.Setup
	if err := json.Unmarshal(t.Allowlist, &setup.Exec.Allowlist); err != nil {
		return 0, err
	}
	rules, err := policy.Compile(setup)
	if err != nil {
		return 0, err
	}
	env := map[string]string{"PATH": systemPath, "HOME": t.home}
	host := policy.NewOS(func(name string) string { return env[name] }, filepath.Join(t.home, "config.json5"), filepath.Join(t.home, "state"))
	run := func(passes int) (result timing) {
		began := time.Now()
		for range passes {
			for _, text := range t.Commands {
				query := policy.Query{Facts: host, Command: &policy.Command{Text: text, Cwd: t.Cwd, Launcher: policy.ByAgent}}
				if rules.Judge(query).Outcome == policy.Allow {
					result.Allowed++
				}
			}
		}
		result.Elapsed = time.Since(began)
		return result
	}
	run(1)
	return t.mean(run(t.Passes)), nil
}

func theirPolicy(ctx context.Context, node, pkg, corpus, dir string) (time.Duration, error) {
	t, err := newTrial(corpus, dir)
	if err != nil {
		return 0, err
	}
	input, err := json.Marshal(t)
	if err != nil {
		return 0, err
	}
	script := filepath.Join(t.home, "policy.mjs")
	if err := os.WriteFile(script, []byte(theirEvaluator), 0o600); err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, node, script, filepath.Join(pkg, "dist"))
	cmd.Env = []string{"PATH=" + systemPath, "HOME=" + t.home, "TMPDIR=" + t.home, "OPENCLAW_STATE_DIR=" + filepath.Join(t.home, "state")}
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	var result timing
	if err := json.Unmarshal(output, &result); err != nil {
		return 0, err
	}
	return t.mean(result), nil
}
