package e2e

import (
	"strings"
	"testing"

	"approvalbot/internal/bottest"
)

const refundRules = `tools: {plugin: {rules: [
	{tool: "refund", arguments: {amount: {minimum: 0, exclusiveMaximum: 50}}, action: "allow"},
	{tool: "refund", arguments: {amount: {minimum: 1000}}, action: "deny"},
	{tool: "fetch", arguments: {url: {pattern: "^https://docs\\.example\\.com/"}}, action: "allow"},
	{tool: "lookup", action: "allow"},
]}}`

func toolBody(name, arguments string) string {
	return `{"call":{"name":"` + name + `","arguments":` + arguments + `}}`
}

func TestRulesTestTheArgumentsOfACallThatHasNoFacts(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, refundRules)
	g.Attach()
	token := g.Token("--agent", "support")
	for body, want := range map[string][]string{
		`{"call":{"name":"lookup"}}`:                                 {`"verdict":"allow"`},
		toolBody("refund", `{"amount":49.99,"order":"A1"}`):          {`"verdict":"allow"`},
		toolBody("refund", `{"amount":50}`):                          {`"verdict":"ask"`, `"status":"pending"`, `\"amount\": 50`},
		toolBody("refund", `{"amount":1000}`):                        {`"verdict":"deny"`},
		toolBody("refund", `{"amount":"5000"}`):                      {`"verdict":"ask"`, "amount is not a number", `"allowedDecisions":["allow-once","deny"]`},
		`{"call":{"name":"refund"}}`:                                 {`"verdict":"ask"`, "amount is missing"},
		toolBody("fetch", `{"url":"https://docs.example.com/a"}`):    {`"verdict":"allow"`},
		toolBody("fetch", `{"url":"https://docs.example.com.test"}`): {`"verdict":"ask"`},
		`{"call":{"name":"lookup","paths":["a"],"cwd":"/srv"}}`:      {`"verdict":"ask"`},
	} {
		curl(t, g, token, "POST /v1/tools", body, 200, want...)
	}
	curl(t, g, token, "POST /v1/tools", toolBody("refund", `{"amount":1,"amount":999}`), 400, "same key twice")
	curl(t, g, token, "POST /v1/tools", toolBody("refund", `"{}"`), 400, "must be a JSON object")
	curl(t, g, token, "POST /v1/tools", `{"call":{"arguments":{}}}`, 400, "call.name")
	curl(t, g, bottest.AdminToken, "GET /v1/unasked?q=49.99", "", 200, "A1")
}

func TestAnApprovalIsBoundToItsArgumentsAndAlwaysRemembersThem(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, refundRules)
	g.Attach()
	token := g.Token("--agent", "support")
	const arguments = `{"order":"A1","amount":80,"auth":{"api_key":"opensesame","pin_token":123456}}`
	answer := curl(t, g, token, "POST /v1/tools k1", toolBody("refund", arguments), 200, `"status":"pending"`)
	path := " /v1/approvals/" + idIn(answer)
	curl(t, g, token, "POST /v1/tools k1", toolBody("refund", strings.Replace(arguments, "opensesame", "other", 1)), 409, "different request")
	curl(t, g, bottest.AdminToken, "POST"+path+"/decision", `{"decision":"allow-always"}`, 200, `"applied":true`)

	curl(t, g, token, "POST"+path+"/redeem", `{}`, 409, "arguments")
	curl(t, g, token, "POST"+path+"/redeem", `{"arguments":`+strings.Replace(arguments, "80", "800", 1)+`}`, 409, "arguments")
	const reordered = `{"auth": {"pin_token": 123456, "api_key": "opensesame"}, "amount": 80, "order": "A1"}`
	curl(t, g, token, "POST"+path+"/redeem", `{"arguments":`+reordered+`}`, 200, `"applied":true`)
	curl(t, g, token, "POST"+path+"/redeem", `{"arguments":`+reordered+`}`, 200, `"applied":false`)

	curl(t, g, token, "POST /v1/tools", toolBody("refund", reordered), 200, `"verdict":"allow"`, "stored grant")
	curl(t, g, token, "POST /v1/tools", toolBody("refund", strings.Replace(arguments, "80", "81", 1)), 200, `"verdict":"ask"`)
	curl(t, g, g.Token("--agent", "other"), "POST /v1/tools", toolBody("refund", arguments), 200, `"verdict":"ask"`)

	// A tool that no rule tests can be allowed as a whole.
	id := idIn(curl(t, g, token, "POST /v1/tools", toolBody("search", `{"q":"a"}`), 200, `"status":"pending"`))
	curl(t, g, bottest.AdminToken, "POST /v1/approvals/"+id+"/decision", `{"decision":"allow-always","grant":{"scope":"tool"}}`, 200, `"applied":true`)
	curl(t, g, token, "POST /v1/tools", toolBody("search", `{"q":"b"}`), 200, `"verdict":"allow"`)

	for _, call := range []string{"GET /v1/approvals", "GET /v1/unasked", "GET /v1/grants"} {
		answer += curl(t, g, bottest.AdminToken, call, "", 200)
	}
	if strings.Contains(answer, "opensesame") || strings.Contains(answer, "123456,") || strings.Contains(answer, "123456}") {
		t.Errorf("a secret argument is shown: %s", answer)
	}
}

func TestARuleTestsTheArgumentsThatAHookSends(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, strings.Replace(refundRules, `"fetch"`, `"WebFetch"`, 1))
	desk := g.Attach()
	fetch := func(url string) *bottest.Process {
		return callHook(t, g, hookEvent(g, "PreToolUse", "WebFetch", `{"url":"`+url+`"}`), "claude")
	}
	fetch("https://docs.example.com/a").Expect(0, `"allow"`)
	other := fetch("https://other.example.com/a")
	settle(t, g, desk.Next().ID, yes)
	other.Expect(0, `"allow"`)
}
