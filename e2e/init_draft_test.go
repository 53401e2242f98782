package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/internal/onboard"
)

func TestANewOwnerTakesNobodysPlace(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		env := config.Env{Platforms: []*chat.Platform{c.platform}}
		for _, existing := range []string{
			fmt.Sprintf("{channels: {%s: %s}}", c.platform.Name, c.keys),
			fmt.Sprintf("{commands: {ownerAllowFrom: [%q]}, channels: {%s: %s}}", c.identity(0), c.platform.Name, c.Config()),
		} {
			for _, id := range []approval.AccountID{approval.DefaultAccount, "second"} {
				before, err := config.Parse("config.json5", []byte(existing), env)
				if err != nil {
					t.Fatal(err)
				}
				d := onboard.NewDraft("config.json5", []byte(existing), env, c.platform, id)
				if notes, err := d.AddOwner(c.User(1)); err != nil || notes != nil {
					t.Fatal(notes, err)
				}
				after, account, _ := d.Load() // AddOwner has checked it
				for _, kind := range approval.Kinds {
					kept := after.Account(c.platform.Name, "")
					if was := before.Accounts[0].Adapter.Access().For(kind).Approvers; kept.ID != approval.DefaultAccount || len(was) > 0 && !slices.Contains(kept.Adapter.Access().For(kind).Approvers, was[0]) {
						t.Errorf("a %s approver was lost:\n%s", kind, d.Text())
					}
					prompted := slices.ContainsFunc(route.WithoutOrigin(after, kind).Prompts, func(p route.Prompt) bool {
						return p.Place == chat.Place{Account: account.Account, Address: c.dm(1)}
					})
					if !prompted || !slices.Contains(account.Adapter.Access().For(kind).Approvers, c.User(1)) {
						t.Errorf("the owner cannot take %s requests:\n%s", kind, d.Text())
					}
				}
				once := string(d.Text())
				if _, err := d.AddOwner(c.User(1)); err != nil || string(d.Text()) != once {
					t.Errorf("a second run gave %v:\n%s", err, d.Text())
				}
			}
		}
	})
}

func TestANewOwnerWakesNoTargetThatWasSwitchedOff(t *testing.T) {
	t.Parallel()
	c := newFakeChannel(t, "signal")
	existing := fmt.Sprintf("{approvals: {exec: {enabled: false, mode: 'targets', targets: [%s]}}, channels: {signal: %s}}", adaptertest.JSON(c.origin(c.Group(0))), c.keys)
	d := onboard.NewDraft("config.json5", []byte(existing), config.Env{Platforms: []*chat.Platform{c.platform}}, c.platform, approval.DefaultAccount)
	notes, err := d.AddOwner(c.User(1))
	if err != nil || len(notes) != 1 || !strings.Contains(string(d.Text()), "exec: {enabled: false") {
		t.Errorf("%q, %v:\n%s", notes, err, d.Text())
	}
}
