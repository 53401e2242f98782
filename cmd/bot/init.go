package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/agents/hook"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/config/json5"
	"approvalbot/internal/paths"
)

// initFlags answer the questions of bot init in advance.
type initFlags struct {
	channel, account, token, tokenFile, apiRoot, owner, preset string

	phone        *string
	set, hooks   []string
	codeLifetime approval.Duration
	yes, replace bool
	service      bool
}

const (
	codingPreset = "coding"
	noPreset     = "none"
)

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Connect a chat app and become its owner",
		Long: `Connect a chat app: pick a channel, paste its token, and send the bot the one-time code that
appears. Whoever sends it in a direct chat becomes an owner. An existing config is extended and
keeps its comments, and a running gateway takes the account up at once.

Without a terminal, or with --yes, nothing is asked: the preset, the hooks and the service then need their flags.`,
		Example: `  bot init
  bot init --channel telegram --token-file token.txt --preset coding --hook claude --yes
  bot init --channel slack --token env:SLACK_BOT_TOKEN --set appToken=env:SLACK_APP_TOKEN`,
		Args: takes(0, 0),
	}
	f := initFlags{phone: withPhone(cmd), codeLifetime: approval.Duration(10 * time.Minute)}
	flags := cmd.Flags()
	flags.StringVar(&f.channel, "channel", "", "the chat `platform`, such as telegram")
	flags.StringVar(&f.account, "account", string(approval.DefaultAccount), "`id` of the account, for a second bot on one platform")
	flags.StringVar(&f.token, "token", "", "the channel's main `secret`; env:NAME and file:PATH are saved as references")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` to read that secret from, or - for standard input")
	flags.StringVar(&f.apiRoot, "api-root", "", "`URL` of the platform's API, if it is not the usual one")
	flags.StringArrayVar(&f.set, "set", nil, "set `KEY=VALUE` under the channel; may be repeated")
	flags.StringVar(&f.owner, "owner", "", "the owner's `id`, as /whoami shows it, in place of the code")
	flags.StringVar(&f.preset, "preset", "", "coding, to let commands that only read pass, or none")
	flags.StringSliceVar(&f.hooks, "hook", nil, "install the hook for this `agent`; may be repeated")
	flags.BoolVar(&f.service, "service", false, "keep the gateway running, as bot service install does")
	flags.Var(&f.codeLifetime, "timeout", "how long the code lasts")
	flags.BoolVar(&f.replace, "replace", false, "replace values that the account already has")
	flags.BoolVarP(&f.yes, "yes", "y", false, "ask nothing")
	cmd.MarkFlagsMutuallyExclusive("token", "token-file")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		s := &setup{app: a, initFlags: f, interview: newInterview(cmd.OutOrStdout(), f.yes), state: a.localState(cmd.Context())}
		defer s.state.close()
		if err := s.gather(ctx); err != nil {
			return err
		}
		return s.run(ctx)
	}
	return cmd
}

// gather settles the platform and the account's values, from flags and then from the person.
func (s *setup) gather(ctx context.Context) (err error) {
	if err := s.check(); err != nil {
		return err
	}
	s.path, err = paths.Config(s.configFlag)
	if err != nil {
		return &exitError{exitConfig, err}
	}
	s.content, err = os.ReadFile(s.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &exitError{exitConfig, err}
	}
	// A fault in the file shows before anybody has fetched a token.
	s.state.config, err = config.Parse(s.path, s.content, config.Env{Platforms: platforms, PolicyOnly: true, WithStore: true})
	if err != nil {
		return err
	}
	if s.channel == "" {
		s.platform, err = s.interview.platform(ctx)
	} else {
		s.platform, err = platformNamed(s.channel)
	}
	if err != nil {
		return err
	}
	existing := s.draft(s.content)
	s.values, err = s.given(s.platform)
	if err != nil {
		return err
	}
	var missing []chat.Field
	for _, field := range s.platform.Onboarding.Fields {
		switch old, given := existing.Value(field.Key), s.values[field.Key]; {
		case old == "" && given == "":
			missing = append(missing, field)
		case old != "" && given != "" && given != old && !s.replace:
			return usage("the config already has another %s for %s; pass --replace to change it, or --account NAME to add a second bot", field.Key, s.id())
		}
	}
	// Some keys stand in for others. A further account loads only because it inherits the first one's.
	if _, _, err := s.draft(s.content).Load(); err == nil && s.id().ID == approval.DefaultAccount && len(missing) > 0 {
		return nil
	}
	return s.askFor(ctx, missing)
}

func (s *setup) askFor(ctx context.Context, missing []chat.Field) error {
	if s.in == nil {
		return nil // the adapter knows which keys can stand in for others, and names what it lacks
	}
	if len(missing) == len(s.platform.Onboarding.Fields) {
		fmt.Fprintln(s)
		for i, step := range s.platform.Onboarding.Steps {
			fmt.Fprintf(s, "%3d. %s\n", i+1, step)
		}
		fmt.Fprintln(s)
	}
	for _, field := range missing {
		value, err := s.field(ctx, field)
		if err != nil {
			return err
		}
		s.values[field.Key] = configText(field.Key, value)
	}
	return nil
}

func (f *initFlags) check() error {
	if f.preset != "" && f.preset != codingPreset && f.preset != noPreset {
		return usage("--preset must be %s or %s", codingPreset, noPreset)
	}
	if f.codeLifetime <= 0 {
		return usage("--timeout must be longer than zero")
	}
	for _, agent := range f.hooks {
		if _, err := hook.ParseName(agent); err != nil {
			return usage("--hook: %v", err)
		}
	}
	return nil
}

// given returns the account's values that flags hold, as JSON5 by dotted key.
func (f *initFlags) given(platform *chat.Platform) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range f.set {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, usage("--set takes KEY=VALUE, as in: --set transport.url=http://127.0.0.1:8080")
		}
		values[key] = configText(key, value)
		if value == "true" || value == "false" || strings.IndexAny(value, `[{"`) == 0 {
			values[key] = value
		}
	}
	if f.apiRoot != "" {
		values["apiRoot"] = json5.Quote(f.apiRoot)
	}
	token := f.token
	if f.tokenFile != "" {
		var err error
		token, err = readToken(f.tokenFile)
		if err != nil {
			return nil, usage("--token-file: %v", err)
		}
	}
	if token != "" {
		fields := platform.Onboarding.Fields
		if len(fields) == 0 || !fields[0].Secret {
			return nil, usage("%s has no token; give its keys with --set, as docs/channels/%s.md lists them", platform.Title, platform.Name)
		}
		values[fields[0].Key] = configText(fields[0].Key, token)
	}
	return values, nil
}

// configText quotes a typed value. Paths become absolute, since the config reads them from its own folder.
func configText(key, value string) string {
	value = strings.TrimSpace(value)
	path, referred := strings.CutPrefix(value, "file:")
	if (referred || strings.HasSuffix(key, "File")) && !strings.HasPrefix(path, "~/") {
		if absolute, err := filepath.Abs(path); err == nil {
			value = strings.TrimSuffix(value, path) + absolute
		}
	}
	return json5.Quote(value)
}

func readToken(name string) (token string, err error) {
	var data []byte
	if name == "-" {
		name = "standard input"
		data, err = io.ReadAll(io.LimitReader(os.Stdin, json5.MaxSize))
	} else {
		data, err = config.ReadFile(name)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", name, err)
	}
	token, err = config.SecretText(data)
	if err != nil {
		return "", fmt.Errorf("%s %w", name, err)
	}
	return token, nil
}
