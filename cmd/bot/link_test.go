//go:build !nowhatsapp

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/whatsapp/whatsapptest"
	"approvalbot/core/chat"
	"approvalbot/internal/bottest"
)

// phoneMachine runs commands in this process, which is the only place that WhatsApp's fake can reach.
type phoneMachine struct {
	*whatsapptest.Fake
	t      *testing.T
	config string
	screen bottest.Output
}

func newPhoneMachine(t *testing.T) *phoneMachine {
	home := t.TempDir()
	m := &phoneMachine{Fake: whatsapptest.NewUnlinked(t), t: t, config: filepath.Join(home, "config.json5")}
	for name, value := range map[string]string{
		"HOME": home, "APPROVALBOT_CONFIG": m.config, "APPROVALBOT_STATE_DIR": filepath.Join(home, "state"), "APPROVALBOT_URL": "",
	} {
		t.Setenv(name, value)
	}
	built := platforms
	platforms = []*chat.Platform{m.Platform()}
	t.Cleanup(func() { platforms = built })
	return m
}

func (m *phoneMachine) bot(args ...string) error {
	root := rootCommand()
	root.SetOut(&m.screen)
	root.SetArgs(args)
	return root.ExecuteContext(m.t.Context())
}

func TestInitLinksAPhoneWhoseOwnerThenPairsFromIt(t *testing.T) {
	m := newPhoneMachine(t)
	done := make(chan error, 1)
	go func() { done <- m.bot("init", "--channel", "whatsapp", "--yes") }()
	m.Type(whatsapptest.Account, chat.Address{}, m.screen.Await(t, `(?s)scan this:.*█.*One-time code: (\S+)`)[1])
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	m.Await(t, adaptertest.Containing(chat.Address{User: whatsapptest.Account}, "Test card"))
	if err := m.bot("route", "explain"); err != nil {
		t.Fatal(err)
	}
	m.screen.Await(t, `whatsapp:\`+string(whatsapptest.Account)+` +card +at once`)
}

func TestLinkShowsAPairingCodeAndKeepsTheDeviceInTheStore(t *testing.T) {
	m := newPhoneMachine(t)
	if err := os.WriteFile(m.config, []byte("{channels: {whatsapp: {accounts: {work: "+m.Config(m.User(0))+"}}}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	link := []string{"link", "whatsapp", "--account", "work", "--phone", string(whatsapptest.Account)}
	if err := m.bot(link...); err != nil {
		t.Fatal(err)
	}
	m.screen.Await(t, "Pairing code: "+whatsapptest.PairingCode+`\nLinked as \`+string(whatsapptest.Account))
	if err := m.bot(link...); err == nil || !strings.Contains(err.Error(), "already linked") {
		t.Errorf("linking again: %v", err)
	}
}
