package api_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/server"
	"approvalbot/core/server/api"
	"approvalbot/core/wire"
)

// contract is a running gateway whose every call is checked against the document that it serves.
type contract struct {
	*testing.T
	url    string
	doc    *openapi3.T
	routes routers.Router
	// succeeded holds the operations that have been seen to work.
	succeeded map[string]bool
}

const contractToken = "the-admin-token-of-the-contract-test"

func (c *contract) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func newContract(t *testing.T) *contract {
	t.Parallel()
	c, dir := &contract{T: t, succeeded: map[string]bool{}}, t.TempDir()
	config := filepath.Join(dir, "config.json5")
	c.must(os.WriteFile(config, []byte(`{gateway: {listen: "127.0.0.1:0", auth: {token: "`+contractToken+`"}}, tools: {exec: {preset: "coding"}}}`), 0o600))
	g, err := server.Start(t.Context(), server.Options{
		FindConfig: func() (string, error) { return config, nil }, StateDir: dir, Log: slog.New(slog.DiscardHandler),
	})
	c.must(err)
	t.Cleanup(func() { c.must(g.Close()) })
	c.url = g.URL

	response, err := http.Get(c.url + "/openapi.json")
	c.must(err)
	defer response.Body.Close()
	c.doc, err = openapi3.NewLoader().LoadFromIoReader(response.Body)
	c.must(err)
	c.routes, err = legacy.NewRouter(c.doc) // which validates the document
	c.must(err)
	return c
}

// send checks a request and makes it. The body is JSON text or a value.
func (c *contract) send(call string, body any, accept string) (*http.Response, *openapi3filter.RequestValidationInput) {
	c.Helper()
	text, literal := body.(string)
	if !literal {
		data, err := json.Marshal(body)
		c.must(err)
		text = string(data)
	}
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(c.Context(), method, c.url+path, strings.NewReader(text))
	c.must(err)
	request.Header = http.Header{"Authorization": {"Bearer " + contractToken}, "Content-Type": {"application/json"}, "Accept": {accept}}
	input := &openapi3filter.RequestValidationInput{Request: request, Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}}
	input.Route, input.PathParams, err = c.routes.FindRoute(request)
	c.must(err)
	if err := openapi3filter.ValidateRequest(c.Context(), input); err != nil {
		c.Fatalf("%s: %v", call, err)
	}
	for name := range request.URL.Query() {
		if input.Route.Operation.Parameters.GetByInAndName("query", name) == nil {
			c.Errorf("%s: %s is not documented", call, name)
		}
	}
	response, err := http.DefaultClient.Do(request)
	c.must(err)
	if input.Route.Operation.Responses.Status(response.StatusCode) != nil {
		c.succeeded[input.Route.Operation.OperationID] = true
	}
	return response, input
}

type answer struct {
	ID, Hash, Code string
	Approval       struct{ ID string }
	Session        struct{ ID string }
}

func (c *contract) call(status int, call string, body any) (got answer) {
	c.Helper()
	response, input := c.send(call, body, "*/*")
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	c.must(err)
	err = openapi3filter.ValidateResponse(c.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(data)),
	})
	if err != nil || response.StatusCode != status {
		c.Fatalf("%s: status %d, %s\n%v", call, response.StatusCode, data, err)
	}
	_ = json.Unmarshal(data, &got) // the metrics are not JSON
	return got
}

// stream opens a stream, and returns a function that checks its next event.
func (c *contract) stream(call, schema string) (next func()) {
	c.Helper()
	response, input := c.send(call, "", "text/event-stream")
	c.Cleanup(func() { response.Body.Close() })
	if input.Route.Operation.Responses.Status(http.StatusOK).Value.Content[response.Header.Get("Content-Type")] == nil {
		c.Fatalf("%s answered %v", call, response.Header)
	}
	lines := bufio.NewScanner(response.Body)
	return func() {
		c.Helper()
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				var event any
				c.must(json.Unmarshal([]byte(data), &event))
				c.must(c.doc.Components.Schemas[schema].Value.VisitJSON(event))
				return
			}
		}
		c.Fatalf("%s ended: %v", call, lines.Err())
	}
}

func TestEveryEndpointIsDocumentedAndNoOther(t *testing.T) {
	c := newContract(t)
	served := api.Endpoints()
	for path, item := range c.doc.Paths.Map() {
		for method, operation := range item.Operations() {
			call := method + " " + path
			if strings.HasPrefix(path, "/v1/") && operation.Responses.Status(served[call]) == nil {
				t.Errorf("%s is not served, or not with the documented status", call)
			}
			delete(served, call)
		}
	}
	if len(served) > 0 {
		t.Errorf("not documented: %v", served)
	}
}

func TestRealCallsFitTheDocument(t *testing.T) {
	c := newContract(t)
	for _, call := range []string{"/healthz", "/readyz", "/metrics", "/openapi.json", "/v1/status", "/v1/grants", "/v1/approvals", "/v1/followups?sessionKey=s"} {
		c.call(200, "GET "+call, "")
	}
	c.call(201, "POST /v1/approvals", `{"kind": "exec", "command": "nobody can be asked"}`)
	nextUpdate := c.stream("GET /v1/events", "Update")
	nextFollowUp := c.stream("GET /v1/followups?sessionKey=s&agentId=main&cursor=0", "FollowUp")

	asked := "/v1/approvals/" + c.call(201, "POST /v1/approvals", `{"kind": "exec", "command": "make", "cwd": "/srv", "sessionKey": "s", "timeoutMs": 600000}`).ID
	nextUpdate()
	c.call(200, "GET "+asked+"?wait=1ms&until=result", "")
	c.call(409, "POST "+asked+"/redeem", "")
	c.call(400, "POST "+asked+"/decision", `{"decision": "allow-always"}`)
	c.call(200, "POST "+asked+"/decision", `{"decision": "allow-once", "kind": "exec", "reason": "fine"}`)
	nextUpdate()
	c.call(200, "POST "+asked+"/redeem", `{"command": "make", "cwd": "/srv"}`)
	c.call(200, "POST "+asked+"/result", `{"exitCode": 2, "output": "failed"}`)
	nextFollowUp()
	c.call(200, "GET /v1/followups?sessionKey=s&wait=1s", "")
	c.call(200, "POST /v1/approvals/"+c.call(201, "POST /v1/approvals", `{"kind": "plugin", "title": "Deploy?"}`).ID+"/cancel", "")
	c.call(404, "GET /v1/approvals/nothing", "")

	machine, project := host.New(os.Getenv), t.TempDir()
	var ruling answer
	for _, text := range []string{"pwd", "ls | wc -l; cat * /etc/passwd", "touch x"} {
		command := exchange.Command{Text: text, Cwd: project}
		ruling = c.call(200, "POST /v1/exec", wire.Exec{Command: command, Facts: host.Survey(command, machine)})
	}
	c.call(200, "POST /v1/approvals/"+ruling.Approval.ID+"/decision", `{"decision": "allow-always", "grant": {"scope": "exact", "for": "30m"}}`)
	write := exchange.ToolCall{Name: "Write", Class: exchange.ToolWrite, Paths: []string{"x"}, Cwd: project}
	c.call(200, "POST /v1/tools", wire.Tool{Call: write, Facts: host.SurveyTool(write, machine), Title: "Write x"})
	c.call(200, "GET /v1/approvals", "")
	c.call(200, "GET /v1/approvals?status=pending&order=expiry&sessionId=none", "")
	c.call(400, "GET /v1/approvals?order=expiry", "")
	c.call(200, "GET /v1/unasked?status=allowed&q=pwd", "")
	c.call(200, "GET /v1/approvals?status=ended&kind=exec&agentId=main&q=touch&since=2020-01-02T15:04:05Z&limit=1&cursor=1000", "")

	c.call(200, "DELETE /v1/grants/"+c.call(201, "POST /v1/grants", `{"pattern": "/usr/bin/make"}`).ID, "")
	c.call(200, "PUT /v1/policy", `{"hash": "`+c.call(200, "GET /v1/policy", "").Hash+
		`", "file": {"version": 1, "defaults": {"ask": "always"}, "agents": {"ci": {"security": "allowlist", "allowlist": [{"pattern": "ls"}]}}}}`)
	c.call(200, "GET /v1/grants", "")
	session := "/v1/sessions/" + c.call(200, "POST /v1/sessions/events", `{"sessionKey": "s", "event": "prompted", "context": {"task": "Add a login"}}`).Session.ID
	question := "/v1/questions/" + c.call(201, "POST /v1/questions", `{"sessionKey": "s", "text": "Which?", "options": [{"label": "A"}, {"label": "B"}]}`).ID
	c.call(200, "GET /v1/questions?status=open&limit=1", "")
	c.call(400, "POST "+question+"/reply", `{"choices": [2]}`)
	c.call(200, "POST "+question+"/reply", `{"choices": [1]}`)
	c.call(200, "GET "+question+"?wait=1s", "")
	c.call(200, "POST "+question+"/cancel", "")
	turn := "/v1/questions/" + c.call(201, "POST /v1/questions", `{"sessionKey": "s", "kind": "turn", "text": "Done."}`).ID
	c.call(409, "POST "+turn+"/collect", "")
	c.call(200, "POST "+turn+"/reply", `{"text": "Go on"}`)
	c.call(200, "POST "+turn+"/collect", "")
	for _, call := range []string{"PUT " + session + "/stop", "GET " + session, "DELETE " + session + "/stop", "GET /v1/sessions?limit=1"} {
		c.call(200, call, "")
	}
	c.call(200, "POST /v1/approvals/deny", `{"agentId": "main", "reason": "enough"}`)
	c.call(200, "DELETE /v1/tokens/"+c.call(201, "POST /v1/tokens", `{"scope": "request", "agentId": "ci"}`).ID, "")
	c.call(201, "POST /v1/join", wire.Join{Code: c.call(201, "POST /v1/invitations", `{"name": "al", "for": "10m"}`).Code, Host: "laptop"})
	c.call(200, "GET /v1/tokens", "")
	c.call(200, "GET /v1/people", "")
	c.call(200, "DELETE /v1/people/al", "")
	c.call(200, "PUT /v1/freeze", `{"reason": "an incident"}`)
	c.call(200, "DELETE /v1/freeze", "")

	for _, item := range c.doc.Paths.Map() {
		for _, operation := range item.Operations() {
			if !c.succeeded[operation.OperationID] {
				t.Errorf("%s was never seen to work", operation.OperationID)
			}
		}
	}
}

func TestSchemasHaveTheFieldsOfTheGoTypes(t *testing.T) {
	c := newContract(t)
	reached := map[*openapi3.Schema]bool{}
	for name, value := range map[string]any{
		"Ask": wire.Ask{}, "Exec": wire.Exec{}, "Tool": wire.Tool{}, "Ruling": wire.Ruling{}, "Answer": wire.Answer{}, "Outcome": wire.Outcome{},
		"DenyAll": wire.DenyAll{}, "Denied": wire.Denied{}, "Cancel": wire.Cancel{}, "Redeem": wire.Redeem{}, "Progress": wire.Progress{}, "Policy": wire.Policy{}, "GatewayStatus": wire.Status{},
		"SessionEvent": wire.SessionEvent{}, "SessionStatus": wire.SessionStatus{}, "SessionDetail": wire.SessionDetail{}, "SessionPage": wire.Page[approval.Session]{},
		"Inquiry": wire.Question{}, "Reply": wire.Reply{}, "QuestionOutcome": wire.QuestionOutcome{}, "QuestionPage": wire.Page[approval.Question]{},
		"NewToken": wire.NewToken{}, "TokenPage": wire.Page[auth.Token]{}, "PersonPage": wire.Page[wire.Person]{},
		"Invite": wire.Invite{}, "Invitation": wire.Invitation{}, "Join": wire.Join{}, "Removal": wire.Removal{},
		"Health": wire.Health{}, "Failure": wire.Failure{}, "Update": core.Update{}, "UnaskedPage": wire.Page[wire.UnaskedCall]{},
		"ApprovalPage": wire.Page[approval.Record]{}, "FollowUpPage": wire.Page[approval.FollowUp]{}, "GrantPage": wire.Page[approval.Grant]{},
	} {
		compareSchema(t, name, c.doc.Components.Schemas[name].Value, reflect.TypeOf(value), reached)
	}
	for name, schema := range c.doc.Components.Schemas {
		if !reached[schema.Value] {
			t.Errorf("no Go type has the schema %s", name)
		}
	}
}

func compareSchema(t *testing.T, where string, schema *openapi3.Schema, goType reflect.Type, reached map[*openapi3.Schema]bool) {
	if len(schema.AllOf) == 1 {
		schema = schema.AllOf[0].Value
	}
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	reached[schema] = true
	want := cmp.Or(map[reflect.Kind]string{
		reflect.Bool: "boolean", reflect.String: "string", reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
	}[goType.Kind()], "integer")
	if goType.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		want = "string"
	}
	if len(schema.OneOf) > 0 {
		schema = schema.OneOf[0].Value
	}
	switch {
	case goType == reflect.TypeFor[json.RawMessage]() && schema.Type.Is("object"):
	case !schema.Type.Is(want):
		t.Errorf("%s is documented as %v, and is %s", where, schema.Type, want)
	case want == "array":
		compareSchema(t, where+"[]", schema.Items.Value, goType.Elem(), reached)
	case goType.Kind() == reflect.Map:
		compareSchema(t, where+".*", schema.AdditionalProperties.Schema.Value, goType.Elem(), reached)
	case want == "object":
		fields := jsonFields(goType)
		if documented, actual := slices.Sorted(maps.Keys(schema.Properties)), slices.Sorted(maps.Keys(fields)); !slices.Equal(documented, actual) {
			t.Errorf("%s is documented with\n%v, and has\n%v", where, documented, actual)
			return
		}
		for name, field := range fields {
			compareSchema(t, where+"."+name, schema.Properties[name].Value, field, reached)
		}
	}
}

func jsonFields(goType reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(goType) {
		tag := strings.Split(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous || !field.IsExported() || tag[0] == "-":
		case slices.Contains(tag[1:], "string"):
			fields[tag[0]] = reflect.TypeFor[string]()
		default:
			fields[cmp.Or(tag[0], field.Name)] = field.Type
		}
	}
	return fields
}
