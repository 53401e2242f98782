package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// lossyLink returns the setting of a way to the gateway that loses its answer to the first POST on each path.
func lossyLink(t *testing.T, g *bottest.Gateway) string {
	t.Helper()
	target, err := url.Parse(g.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	var lost sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := lost.LoadOrStore(r.URL.Path+" "+r.Method, true); again || r.Method != http.MethodPost {
			proxy.ServeHTTP(w, r)
			return
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(server.Close)
	return client.URLEnv + "=" + server.URL
}

func TestLostAcknowledgementsLeaveOneRequestAndOneRun(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	env := []string{lossyLink(t, g), client.TokenEnv + "=" + g.Token("--scope", "request")}
	run := g.BotWith(env, "run", "--shell", "echo ran >> runs")
	g.Operator("approve", string(desk.Next().ID)).Expect(0)
	run.Expect(0)
	if runs, err := os.ReadFile(g.Path("runs")); string(runs) != "ran\n" {
		t.Errorf("the command wrote %q (%v)", runs, err)
	}
	if page, err := g.Admin.List(t.Context(), wire.Query{}); err != nil || len(page.Items) != 1 || page.Items[0].Result == nil {
		t.Errorf("the gateway has %+v (%v)", page.Items, err)
	}
}

func TestAnOperatorWhoLostTheAcknowledgementIsToldWhoWon(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	run := g.Bot("run", "--", "touch", "x")
	id := string(desk.Next().ID)
	g.Operator("deny", id).Expect(0)
	g.BotWith([]string{lossyLink(t, g), client.OperatorTokenEnv + "=" + bottest.AdminToken}, "approve", id).Expect(1, "was lost", "Denied by")
	run.Expect(77)
}

func TestARequesterThatVanishesWithdrawsNothing(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	run := g.Bot("run", "--", "touch", "x")
	id := desk.Next().ID
	run.AwaitStderr("asked")
	run.Kill()
	g.Bot("pending").Expect(0, string(id))
	if outcome, err := g.Admin.Decide(t.Context(), id, wire.Answer{Decision: approval.AllowOnce}); err != nil || !outcome.Applied {
		t.Errorf("the answer gave %+v and %v", outcome, err)
	}
}
