package e2e

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"approvalbot/core/fault"
	"approvalbot/internal/bottest"
)

// curl makes one call, and fails unless the answer has that status and holds the texts.
func curl(tb testing.TB, g *bottest.Gateway, token, call, body string, status int, texts ...string) string {
	tb.Helper()
	words := strings.Fields(call)
	request, err := http.NewRequestWithContext(tb.Context(), words[0], g.URL+words[1], strings.NewReader(body))
	if err != nil {
		tb.Fatal(err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if len(words) > 2 {
		request.Header.Set("Idempotency-Key", words[2])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	ok := err == nil && response.StatusCode == status
	for _, text := range texts {
		ok = ok && strings.Contains(string(answer), text)
	}
	if !ok {
		tb.Errorf("%s %.80s: got %d %.600s, want %d with %q", call, body, response.StatusCode, answer, status, texts)
	}
	return string(answer)
}

func idIn(answer string) string {
	return regexp.MustCompile(`"id":"([^"]+)"`).FindStringSubmatch(answer)[1]
}

func TestTheAPIFromRequestToRedemption(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.Attach()
	ci, other, approver := g.Token("--agent", "ci"), g.Token("--agent", "other"), g.Token("--scope", "approve", "--name", "ana")

	const deploy = `{"kind":"exec","command":"deploy --password hunter2hunter2","cwd":"/srv"}`
	id := idIn(curl(t, g, ci, "POST /v1/approvals k1", deploy, 201, `"status":"pending"`, `"agentId":"ci"`, "--password ***"))
	path := " /v1/approvals/" + id
	curl(t, g, ci, "POST /v1/approvals k1", deploy, 201, id)
	curl(t, g, ci, "POST /v1/approvals k1", `{"kind":"exec","command":"other"}`, 409, "CONFLICT")
	curl(t, g, other, "POST /v1/approvals k1", `{"kind":"plugin","title":"Send mail"}`, 201, `"id":"plugin:`, "allow-always")

	curl(t, g, ci, "POST /v1/approvals", `{"kind":"exec","command":"x","agentId":"other"}`, 403, "FORBIDDEN")
	curl(t, g, ci, "POST"+path+"/decision", `{"decision":"allow-once"}`, 403, "FORBIDDEN")
	curl(t, g, ci, "POST /v1/grants", `{"pattern":"**"}`, 403)
	curl(t, g, ci, "PUT /v1/policy", `{"hash":"x","file":{"version":1}}`, 403)
	curl(t, g, ci, "GET /v1/events", "", 403)
	curl(t, g, other, "GET"+path, "", 404, "NOT_FOUND")
	curl(t, g, other, "POST"+path+"/cancel", "", 404)
	curl(t, g, approver, "POST /v1/approvals", deploy, 403)

	curl(t, g, ci, "GET"+path+"?wait=1ms", "", 200, `"status":"pending"`)
	page := curl(t, g, approver, "GET /v1/approvals?status=pending&limit=1", "", 200, "Send mail")
	cursor := regexp.MustCompile(`"nextCursor":"(\w+)"`).FindStringSubmatch(page)[1]
	curl(t, g, approver, "GET /v1/approvals?status=pending&cursor="+cursor, "", 200, id)

	curl(t, g, approver, "POST"+path+"/decision", `{"decision":"allow-once"}`, 200, `"applied":true`)
	curl(t, g, approver, "POST"+path+"/decision", `{"decision":"deny"}`, 200, `"applied":false`, `"status":"allowed"`)
	curl(t, g, ci, "GET"+path+"?wait=30s", "", 200, `"decision":"allow-once"`, `"resolvedBy":{"channel":"api","user":"ana"}`)
	curl(t, g, ci, "POST"+path+"/redeem", "", 200, `"applied":true`)
	curl(t, g, ci, "POST"+path+"/redeem", "", 200, `"applied":false`)
	curl(t, g, "", "GET /metrics", "", 200, "approvalbot_pending 1", `approvalbot_resolved_total{cause="user",kind="exec",status="allowed"} 1`)
	curl(t, g, "", "GET /readyz", "", 200, `"ok"`)
}

func TestABadRequestGetsA4xxWithACode(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	for body, cause := range map[string]string{
		``:                                       "kind must be",
		`[]`:                                     "cannot be a JSON array",
		`{"kind":"exec"`:                         "unexpected EOF",
		`{"kind":"exec","command":" "}`:          "needs a command",
		`{"kind":"plugin"}`:                      "needs a title",
		`{"kind":"exec","comand":"x"}`:           "comand",
		`{"kind":"exec","command":7}`:            "command cannot be a JSON number",
		`{"kind":"exec","command":"x"} {}`:       "more after",
		`{"kind":"exec","command":"` + "\xff\"}": "UTF-8",
		`{"kind":"exec","command":"x","timeoutMs":-1}`:                          "timeoutMs",
		`{"kind":"exec","command":"x","allowedDecisions":["yes"]}`:              "invalid decision",
		`{"kind":"exec","command":"x","origin":{"channel":"telegram","to":42}}`: "origin",
	} {
		curl(t, g, bottest.AdminToken, "POST /v1/approvals", body, 400, `"code":"INVALID_REQUEST"`, cause)
	}
	curl(t, g, bottest.AdminToken, "POST /v1/approvals", `{"kind":"exec","command":"`+strings.Repeat("x", 256<<10+1)+`"}`, 413, "256 KiB")
	curl(t, g, bottest.AdminToken, "POST /v1/approvals", strings.Repeat(" ", 1<<20+1), 413, "1 MiB")
	for _, query := range []string{"?status=open", "?limit=x", "?limit=-1", "?cursor=x", "?since=monday", "?agent=ci", "?q=a;b", "?status=denied&status=allowed", "/abcd?wait=soon"} {
		curl(t, g, bottest.AdminToken, "GET /v1/approvals"+query, "", 400, "INVALID_REQUEST")
	}
	curl(t, g, bottest.AdminToken, "GET /v1/approvals?since=2027-01-02T15:04:05+01:00", "", 200)
	curl(t, g, bottest.AdminToken, "GET /v1/nothing", "", 404, "NOT_FOUND")
}

func TestWrongTokensAreThrottledAndTheRightOneStillWorks(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	curl(t, g, "", "GET /v1/approvals", "", 401, "UNAUTHORIZED")
	curl(t, g, "guess", "GET /v1/approvals", "", 401, "UNAUTHORIZED")
	guesser := g.Client("guess")
	for guesses := 0; ; guesses++ {
		if _, err := guesser.Status(t.Context()); fault.CodeOf(err) == fault.RateLimited {
			break
		} else if guesses > 100 {
			t.Fatalf("never throttled: %v", err)
		}
	}
	curl(t, g, bottest.AdminToken, "GET /v1/approvals", "", 200)
}
