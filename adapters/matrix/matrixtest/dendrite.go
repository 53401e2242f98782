//go:build realservice && goolm

package matrixtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"maunium.net/go/mautrix"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/internal/realtest"
)

const dendriteConfig = `version: 2
global:
  server_name: localhost
  private_key: key.pem
  disable_federation: true
  trusted_third_party_id_servers: []
  report_stats: {enabled: false}
  jetstream: {storage_path: ./js, in_memory: true}
client_api: {registration_disabled: false, guests_disabled: true, rate_limiting: {enabled: false}}
federation_api: {key_perspectives: [], database: {connection_string: "file:fed.db"}}
media_api: {base_path: ./media, database: {connection_string: "file:media.db"}}
room_server: {database: {connection_string: "file:room.db"}}
sync_api: {database: {connection_string: "file:sync.db"}}
key_server: {database: {connection_string: "file:keys.db"}}
user_api: {bcrypt_cost: 4, account_database: {connection_string: "file:users.db"}}
relay_api: {database: {connection_string: "file:relay.db"}}
mscs: {database: {connection_string: "file:mscs.db"}}
`

// Dendrite is a real homeserver on loopback, with no federation. Bot is registered
// there, and every account has Password.
type Dendrite struct {
	URL string
}

// StartDendrite starts a fresh server that ends with the test.
func StartDendrite(tb testing.TB) *Dendrite {
	tb.Helper()
	dir, address := tb.TempDir(), realtest.FreeAddress(tb)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(realtest.Path(tb, "bin/"+name), args...)
		cmd.Dir, cmd.Env = dir, realtest.Env(tb, dir)
		return cmd
	}
	if out, err := command("generate-keys", "-private-key", "key.pem").CombinedOutput(); err != nil {
		tb.Fatalf("generate-keys: %v\n%s", err, out)
	}
	must(tb, os.WriteFile(filepath.Join(dir, "dendrite.yaml"), []byte(dendriteConfig), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	must(tb, err)
	server := command("dendrite", "-config", "dendrite.yaml", "-http-bind-address", address, "-really-enable-open-registration")
	server.Stdout, server.Stderr = log, log
	must(tb, server.Start())
	tb.Cleanup(func() {
		_ = server.Process.Kill() // it may have ended by itself
		_ = server.Wait()
		log.Close()
		if text, _ := os.ReadFile(log.Name()); tb.Failed() {
			tb.Logf("the end of Dendrite's log:\n%s", text[max(0, len(text)-2000):])
		}
	})

	d := &Dendrite{URL: "http://" + address}
	ctx, cancel := context.WithTimeout(tb.Context(), adaptertest.Patience)
	defer cancel()
	for client := d.client(tb); ; {
		_, err = client.Versions(ctx)
		if err == nil {
			break
		}
		if chat.Pause(ctx, 50*time.Millisecond) != nil {
			tb.Fatalf("Dendrite did not start: %v", err)
		}
	}
	d.Register(tb, "bot")
	return d
}

// Config is the JSON5 object for channels.matrix that logs in as Bot.
func (d *Dendrite) Config(encryption bool, approvers ...approval.UserID) string {
	return fmt.Sprintf(`{homeserver: %q, userId: %q, password: %q, encryption: %t, dm: {allowFrom: %s}}`,
		d.URL, Bot, Password, encryption, adaptertest.List(approvers))
}

// Register makes an account with no device.
func (d *Dendrite) Register(tb testing.TB, name string) {
	tb.Helper()
	_, err := d.client(tb).RegisterDummy(tb.Context(), &mautrix.ReqRegister[any]{Username: name, Password: Password, InhibitLogin: true})
	must(tb, err)
}

func (d *Dendrite) client(tb testing.TB) *mautrix.Client {
	client, err := mautrix.NewClient(d.URL, "", "")
	must(tb, err)
	tb.Cleanup(client.Client.CloseIdleConnections)
	return client
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
