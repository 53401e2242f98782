//go:build realservice

package webhook_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/webhook"
	"approvalbot/adapters/webhook/webhooktest"
	"approvalbot/core/chat"
	"approvalbot/internal/realtest"
)

type post struct {
	Channel string `json:"channel_id"`
	Message string
}

func TestTheDocumentedBridgeCarriesAPromptAndItsAnswer(t *testing.T) {
	posts, events := make(chan post, 8), make(chan chat.Event, 8)
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v4/", func(w http.ResponseWriter, r *http.Request) {
		var p post
		if r.URL.Path == "/api/v4/posts" && r.Header.Get("Authorization") == "Bearer bot-token" && json.NewDecoder(r.Body).Decode(&p) == nil {
			posts <- p
		}
		adaptertest.WriteJSON(w, http.StatusOK, adaptertest.Object{"id": strings.TrimPrefix(r.URL.Path, "/api/v4/")})
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	address := startBridge(t, "MM_URL="+server.URL, "GATEWAY="+server.URL+"/webhook")
	load := func(secret string) chat.Adapter {
		return adaptertest.MustLoad(t, webhook.Platform, fmt.Sprintf(`{url: %q, secret: %q}`, address, secret))
	}
	adapter := load(webhooktest.Secret)
	mux.Handle(adapter.(chat.Webhook).Webhook(func(_ context.Context, event chat.Event) (chat.Reply, error) {
		events <- event
		return chat.Reply{}, nil
	}))

	_, err := load(webhooktest.Secret+"x").Send(t.Context(), chat.Address{User: "ada"}, adaptertest.Plain("forged"))
	adaptertest.CheckPermanent(t, err, "same secret")
	if _, err := adapter.Login(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := adapter.Send(t.Context(), chat.Address{User: "ada"}, adaptertest.Card("echo ``` *語* https://example.com")); err != nil || len(posts) != 1 {
		t.Fatalf("%d posts, %v", len(posts), err)
	}
	p := <-posts
	if text, fired := adaptertest.ReadFenced(p.Message); p.Channel != "channels/direct" || !strings.Contains(text, "*語* https://example.com") || len(fired) > 0 {
		t.Errorf("posted %+v, which set off %q", p, fired)
	}

	for token, want := range map[string]int{"wrong": http.StatusUnauthorized, "command-token": http.StatusOK} {
		resp, err := http.PostForm(address+"/command", url.Values{
			"token": {token}, "user_id": {"ada"}, "user_name": {"Adà"}, "channel_id": {"c1"}, "channel_name": {"ops"}, "command": {"/approve"}, "text": {"k7m2 deny"},
		})
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != want {
			t.Errorf("with the token %q: status %d", token, resp.StatusCode)
		}
	}
	if len(events) != 1 {
		t.Fatalf("%d events", len(events))
	}
	if event := <-events; event.From.ID != "ada" || event.In.Room != "c1" || event.Input != (chat.Text{Body: "/approve k7m2 deny"}) {
		t.Errorf("got %+v", event)
	}
}

// startBridge runs the bridge that the manual offers, and returns its URL.
func startBridge(t *testing.T, env ...string) string {
	node := exec.CommandContext(t.Context(), realtest.Path(t, "conda/bin/node"), "../../configs/mattermost-bridge.mjs")
	node.Stderr = t.Output()
	node.Env = append(realtest.Env(t, t.TempDir()), "PORT=0", "BRIDGE_SECRET="+webhooktest.Secret, "MM_BOT_TOKEN=bot-token", "MM_COMMAND_TOKEN=command-token")
	node.Env = append(node.Env, env...)
	stdout, err := node.StdoutPipe()
	if err == nil {
		err = node.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() }) // the test's context has killed it
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("the bridge did not start: %v", err)
	}
	return strings.TrimSpace(address)
}
