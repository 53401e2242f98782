package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"approvalbot/agents/hook"
	"approvalbot/agents/hook/install"
	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/internal/atomicfile"
	"approvalbot/internal/onboard"
)

// setup is one run of bot init.
type setup struct {
	*app
	initFlags
	interview
	state *localState

	path string
	// content is the config as it was found, or nil.
	content  []byte
	platform *chat.Platform
	// values are the account's new keys, as JSON5.
	values map[string]string
}

func (s *setup) id() chat.Account {
	return chat.Account{Channel: s.platform.Name, ID: approval.AccountID(s.account)}
}

func (s *setup) draft(content []byte) *onboard.Draft {
	d := onboard.NewDraft(s.path, content, s.state.env(), s.platform, s.id().ID)
	d.SetAll(s.values)
	return d
}

func (s *setup) run(ctx context.Context) error {
	undelivered, err := s.connect(ctx)
	if err != nil {
		return err
	}
	if err := s.offerPreset(ctx); err != nil {
		return err
	}
	running := s.handOver(ctx, s, s.id())
	hooksErr := s.offerHooks(ctx)
	var serviceErr error
	if !running || s.service {
		var installed bool
		installed, serviceErr = s.offerService(ctx)
		running = running || installed
	}
	fmt.Fprint(s, "\nNext:\n")
	if !running {
		fmt.Fprintf(s, "  %-24s run the gateway in this terminal\n  %-24s or keep it running in the background\n", "bot serve", "bot service install")
	}
	fmt.Fprintf(s, "  %-24s ask for your first approval\n  %-24s check everything\n", "bot run -- touch hello", "bot doctor")
	offerSandbox(ctx, s)
	if flags := s.repeatedFlags(); flags != "" {
		fmt.Fprintf(s, "Give each of them:%s\n", mask.Line(flags))
	}
	return errors.Join(undelivered, hooksErr, serviceErr)
}

// connect finds the owner, saves the config and sends the test card. Only err means that nothing was saved.
func (s *setup) connect(ctx context.Context) (undelivered, err error) {
	d := s.draft(s.content)
	if s.owner == "" {
		d.SetAll(s.platform.Onboarding.WhilePairing)
	}
	cfg, account, err := d.Load()
	if fault, ok := errors.AsType[*config.Error](err); ok && s.in == nil && strings.HasPrefix(fault.Key, "channels."+string(s.platform.Name)) {
		return nil, usage("%s: %v\nGive the main secret with --token-file, and other keys with --set KEY=VALUE.", fault.Key, fault.Err)
	} else if err != nil {
		return nil, err
	}
	twin := slices.IndexFunc(cfg.Accounts, func(other config.Account) bool {
		return other.Channel == account.Channel && other.ID != account.ID && other.Connection == account.Connection
	})
	if twin >= 0 && len(s.platform.Onboarding.Fields) > 0 {
		return nil, usage("%s would be the same bot as %s; give it credentials of its own", s.id(), cfg.Accounts[twin].Account)
	}
	var owner chat.Sender
	if s.owner != "" {
		owner.ID, err = s.platform.ParseUser(s.owner)
		if err != nil {
			return nil, usage("--owner: %v", err)
		}
	}
	health, running := s.inGateway(ctx, s.id())
	if _, isWebhook := account.Adapter.(chat.Webhook); holds(health) || isWebhook && health.State != "" {
		if owner.ID == "" {
			return nil, fmt.Errorf("the running gateway is using %s, so a code would not get here; stop it first, or send the bot /whoami and pass that id as --owner", s.id())
		}
		return nil, s.saveOwner(owner)
	}
	name, err := s.login(ctx, account.Adapter)
	if err != nil {
		return nil, fmt.Errorf("cannot log in to %s, so nothing was saved: %w", s.platform.Title, err)
	}
	door, err := s.door(cfg, running)
	if err != nil {
		return nil, err
	}
	pairing := onboard.NewPairing(func(from chat.Sender, what string) { fmt.Fprintf(s, "%s %s.\n", s.who(from), what) })
	err = onboard.Connected(ctx, account.Adapter, door, pairing.Sink, func(ctx context.Context) (err error) {
		if owner.ID == "" {
			owner, err = pairing.Await(ctx, time.Duration(s.codeLifetime), func(code string) {
				fmt.Fprintf(s, "\nSend this code to %s in a direct chat, within %s.\n\nOne-time code: %s\n\n", mask.Line(name), s.codeLifetime, code)
			})
		}
		if err == nil {
			err = s.saveOwner(owner)
		}
		if err == nil {
			undelivered = s.greet(ctx, account.Adapter, owner.ID)
		}
		return err
	})
	return undelivered, err
}

// door is where a platform that calls a webhook would bring the code.
func (s *setup) door(cfg *config.Config, gatewayRunning bool) (door onboard.Door, err error) {
	switch {
	case s.owner != "":
	case gatewayRunning:
		var dir string
		dir, err = s.stateDir()
		door = onboard.BehindGateway(dir)
	default:
		door = onboard.AtAddress(cmp.Or(cfg.Gateway.WebhookListen, cfg.Gateway.Listen))
	}
	return door, err
}

// login links a phone first, where the account needs one.
func (s *setup) login(ctx context.Context, adapter chat.Adapter) (string, error) {
	name, err := onboard.Login(ctx, adapter)
	if linker, ok := adapter.(chat.Linker); ok && err != nil {
		if err := link(ctx, s, linker, *s.phone); err != nil {
			return "", err
		}
		return onboard.Login(ctx, adapter)
	}
	return name, err
}

func (s *setup) who(sender chat.Sender) string {
	return wording.Who(approval.Actor{Channel: s.platform.Name, User: sender.ID, Name: sender.Name})
}

// save edits the file as it is now, since waiting for the code can take minutes.
func (s *setup) save(edit func(*onboard.Draft) error) error {
	return atomicfile.Update(s.path, func(content []byte) ([]byte, error) {
		d := s.draft(content)
		if err := edit(d); err != nil {
			return nil, err
		}
		_, _, err := d.Load()
		return d.Text(), err
	})
}

func (s *setup) saveOwner(owner chat.Sender) error {
	// It is about to hold a secret. A group's access is left, as a service may read it that way.
	if info, err := os.Stat(s.path); err == nil && info.Mode().Perm()&0o007 != 0 {
		if err := os.Chmod(s.path, info.Mode().Perm()&0o700); err != nil {
			return err
		}
	}
	var notes []string
	err := s.save(func(d *onboard.Draft) (err error) {
		if s.preset == codingPreset {
			d.SetPreset(codingPreset)
		}
		notes, err = d.AddOwner(owner.ID)
		return err
	})
	if err != nil {
		return fmt.Errorf("the config was not saved: %w", err)
	}
	fmt.Fprintf(s, "%s is now an owner. Saved %s\n", s.who(owner), mask.Line(s.path))
	for _, note := range notes {
		fmt.Fprintln(s, "Note:", note)
	}
	return nil
}

func (s *setup) greet(ctx context.Context, adapter chat.Adapter, owner approval.UserID) error {
	if err := onboard.Greet(ctx, adapter, owner); err != nil {
		return fmt.Errorf("the config is saved, but the test card was not delivered: %w", err)
	}
	fmt.Fprintln(s, "Sent a test card.")
	return nil
}

func (s *setup) offerPreset(ctx context.Context) error {
	if s.preset != "" || s.draft(s.content).HasPreset() {
		return nil
	}
	wanted, err := s.confirm(ctx, "\nThe coding preset lets commands that only read inside the project, such as ls, grep and\ngit diff, pass without asking. Turn it on?")
	if !wanted {
		return err
	}
	return s.save(func(d *onboard.Draft) error {
		d.SetPreset(codingPreset)
		return nil
	})
}

func (s *setup) offerHooks(ctx context.Context) error {
	flags, err := s.hookFlags()
	if err != nil {
		return err
	}
	var failures []error
	for _, agent := range hook.Names {
		target, err := install.Find(agent)
		wanted := slices.ContainsFunc(s.hooks, func(name string) bool { return strings.EqualFold(name, string(agent)) })
		if err == nil && len(s.hooks) == 0 {
			wanted, err = s.offerHook(ctx, target)
			if err != nil {
				return err
			}
		}
		if !wanted {
			continue
		}
		var report install.Report
		if err == nil {
			report, err = target.Install(ctx, install.Options{Flags: flags})
		}
		failures = append(failures, err)
		if err == nil {
			describeHook(s, report)
		}
	}
	return errors.Join(failures...)
}

func (s *setup) offerHook(ctx context.Context, target install.Target) (bool, error) {
	if s.in == nil || !target.InUse() {
		return false, nil
	}
	if report, _ := target.Status(ctx); report.Installed { // Install reports a file that cannot be read
		return false, nil
	}
	return s.confirm(ctx, fmt.Sprintf("Gate %s, by adding a hook to %s?", target.Agent, mask.Line(target.Path)))
}
