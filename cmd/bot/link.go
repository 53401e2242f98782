package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mdp/qrterminal/v3"
	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/mask"
	"approvalbot/internal/onboard"
)

func (a *app) linkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "link CHANNEL",
		Short:   "Link a phone to an account in the config",
		Long:    "Link a phone to an account in the config, by a QR code or, with --phone, by a code to type.",
		Example: "  bot link whatsapp\n  bot link whatsapp --account work --phone +15551234567",
		Args:    takes(1, 1),
	}
	id := cmd.Flags().String("account", "", "the account's `id` (default: the channel's default account)")
	phone := withPhone(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		platform, err := platformNamed(args[0])
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		state := a.localState(cmd.Context())
		defer state.close()
		state.config, err = a.loadConfig(state.env())
		if err != nil {
			return err
		}
		account := state.config.Account(platform.Name, approval.AccountID(*id))
		if account == nil {
			return &exitError{exitConfig, fmt.Errorf("the config has no such %s account; `bot init --channel %s` adds one and links it", platform.Title, platform.Name)}
		}
		linker, ok := account.Adapter.(chat.Linker)
		if !ok {
			return usage("%s is not linked from a phone; set it up with `bot init --channel %s`", platform.Title, platform.Name)
		}
		w := cmd.OutOrStdout()
		if err := link(ctx, w, linker, *phone); err != nil {
			return err
		}
		name, err := onboard.Login(ctx, account.Adapter)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "Linked as %s.\n", mask.Line(name))
		if !a.handOver(ctx, w, account.Account) {
			fmt.Fprintln(w, "Start the gateway with `bot serve`.")
		}
		return nil
	}
	return cmd
}

func withPhone(cmd *cobra.Command) *string {
	return cmd.Flags().String("phone", "", "link by a code to type on the phone with this `number`, in place of a QR code")
}

func link(ctx context.Context, w io.Writer, linker chat.Linker, phone string) error {
	return linker.Link(ctx, phone, func(code string) {
		if phone != "" {
			fmt.Fprintf(w, "On the phone, under Linked devices, choose to link with a phone number.\nPairing code: %s\n", mask.Line(code))
			return
		}
		fmt.Fprintln(w, "On the phone, under Linked devices, scan this:")
		qrterminal.GenerateHalfBlock(code, qrterminal.L, w)
	})
}

func platformNamed(name string) (*chat.Platform, error) {
	i := slices.IndexFunc(platforms, func(p *chat.Platform) bool {
		return strings.EqualFold(name, string(p.Name)) || strings.EqualFold(name, p.Title)
	})
	if i >= 0 {
		return platforms[i], nil
	}
	names := make([]string, len(platforms))
	for i, p := range platforms {
		names[i] = string(p.Name)
	}
	return nil, usage("%.20q is not a channel; name one of %s", name, strings.Join(names, ", "))
}
