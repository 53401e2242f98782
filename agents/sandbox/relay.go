//go:build linux

package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/wire"
)

// relay is the gateway as the inside sees it. It has only the calls that ask, it says itself who is asking and that
// they are confined, and it shows the inside nothing but its own requests.
type relay struct {
	*launcher
	// made has the path of each request and question that was made here.
	made sync.Map
}

func (l *launcher) serveRelay(ctx context.Context, listener net.Listener) {
	r := &relay{launcher: l}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*http.Request) (any, error){
		"POST /v1/exec":                   withBody(r.exec),
		"POST /v1/tools":                  withBody(r.tool),
		"POST /v1/approvals":              withBody(r.ask),
		"POST /v1/questions":              withBody(r.question),
		"POST /v1/sessions/events":        withBody(r.event),
		"GET /v1/status":                  r.status,
		"GET /v1/approvals/{id}":          r.own,
		"POST /v1/approvals/{id}/cancel":  r.own,
		"POST /v1/approvals/{id}/redeem":  r.own,
		"POST /v1/approvals/{id}/result":  r.own,
		"GET /v1/questions/{id}":          r.own,
		"POST /v1/questions/{id}/cancel":  r.own,
		"POST /v1/questions/{id}/collect": r.collect,
		"/": func(*http.Request) (any, error) {
			return nil, fault.New(fault.Forbidden, "a sandbox can only ask; do this outside it")
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
			request.Body = http.MaxBytesReader(w, request.Body, wire.MaxRequestBytes)
			answer, err := serve(request)
			respond(w, answer, err)
		})
	}
	server := &http.Server{Handler: mux, ErrorLog: log.New(io.Discard, "", 0), BaseContext: func(net.Listener) context.Context { return ctx }}
	_ = server.Serve(listener) // it ends when the listener is closed

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	_ = server.Shutdown(ctx) // a call that is cut short expires by itself
}

// withBody reads a call's body into its type, so that only the members that this program knows are passed on.
func withBody[Body, Answer any](serve func(context.Context, Body) (Answer, error)) func(*http.Request) (any, error) {
	return func(request *http.Request) (any, error) {
		var body Body
		if err := json.NewDecoder(request.Body).Decode(&body); err != nil && !errors.Is(err, io.EOF) {
			return nil, fault.New(fault.Invalid, "the body is not the JSON object that this call takes: %.200s", err.Error())
		}
		return serve(request.Context(), body)
	}
}

func respond(w http.ResponseWriter, answer any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		refusal, ok := errors.AsType[*fault.Error](err)
		if !ok {
			refusal = &fault.Error{Code: fault.Unavailable, Message: err.Error()}
		}
		w.WriteHeader(refusal.Code.Status())
		answer = wire.Failure{Error: refusal}
	}
	_ = json.NewEncoder(w).Encode(answer) // the client may have gone
}

// final keeps the inside's client from repeating a submission that the launcher's own has given up on.
func final(err error) error {
	if client.Unreachable(err) {
		return fault.New(fault.Conflict, "%v", err)
	}
	return err
}

// options are the launcher's. Allow always is never offered, since a grant would count outside too.
func (r *relay) options(claimed wire.Options) wire.Options {
	o := r.Terms
	if o.TimeoutMs == 0 {
		o.TimeoutMs = claimed.TimeoutMs
	}
	o.AllowedDecisions = []approval.Decision{approval.AllowOnce, approval.Deny}
	return o
}

// projectName is what grants and team rules know the project by, which is the same for all its worktrees.
func (r *relay) projectName() string { return lookup.New(r.Host()).Project(r.plan.project.root).Name }

func (r *relay) note(path string, waiting bool) {
	r.made.Store(path, nil)
	r.cleanup.noteCard(path, waiting)
}

func approvalPath(record *approval.Record) string { return "/v1/approvals/" + string(record.ID) }

func (r *relay) ruling(ticket *client.Ticket, err error) (wire.Ruling, error) {
	if err != nil {
		return wire.Ruling{}, final(err)
	}
	if ticket.Approval != nil {
		r.note(approvalPath(ticket.Approval), true)
	}
	return ticket.Ruling, nil
}

func (r *relay) exec(ctx context.Context, exec wire.Exec) (wire.Ruling, error) {
	exec.Caller, exec.Options, exec.Way = r.caller(exec.Caller), r.options(exec.Options), exchange.Inside
	// The gateway knows of the project, but not of sandbox.writable.
	if others := r.plan.workspace[1:]; len(others) > 0 && exec.Command.Validate() == nil {
		if loss := effect.OfCommand(exec.Command, lookup.New(exec.Facts)).Unsaved(others...); loss != nil {
			exec.NeedsPerson = loss.Says()
		}
	}
	if exec.DryRun {
		verdict, err := r.Gateway.Check(ctx, exec)
		return wire.Ruling{Verdict: verdict}, final(err)
	}
	r.working.Store(true)
	return r.ruling(r.Gateway.Exec(ctx, exec))
}

func (r *relay) tool(ctx context.Context, tool wire.Tool) (wire.Ruling, error) {
	if tool.Call.Class == exchange.ToolConnect {
		return wire.Ruling{}, fault.New(fault.Forbidden, "only the sandbox's proxy asks about hosts; connect through HTTPS_PROXY")
	}
	tool.Caller, tool.Options, tool.Way = r.caller(tool.Caller), r.options(tool.Options), exchange.Inside
	r.working.Store(true)
	if tool.Call.Class == exchange.ToolFetch {
		r.fetching.Store(true)
	}
	return r.ruling(r.Gateway.Tool(ctx, tool))
}

func (r *relay) ask(ctx context.Context, ask wire.Ask) (*approval.Record, error) {
	ask.Agent, ask.Session, ask.Host, ask.Origin, ask.Project = r.Caller.Agent, r.Caller.Session, r.Caller.Host, r.Caller.Origin, r.projectName()
	ask.Options = r.options(ask.Options)
	ruling, err := r.ruling(r.Gateway.Ask(ctx, ask))
	return ruling.Approval, err
}

func (r *relay) question(ctx context.Context, question wire.Question) (*approval.Question, error) {
	question.Caller, question.Project = r.caller(question.Caller), r.projectName()
	asked, err := r.Gateway.Inquire(ctx, question)
	if err != nil {
		return nil, final(err)
	}
	// The end of a turn that takes no reply is news, which stays true after the sandbox has gone.
	r.note("/v1/questions/"+string(asked.ID), asked.Kind != approval.KindTurn || !asked.DeskOnly)
	return asked, nil
}

// event passes on what happened in the session. A turn starts with a checkpoint, which the hook waits for.
func (r *relay) event(ctx context.Context, event wire.SessionEvent) (wire.SessionStatus, error) {
	event.Caller, event.Project, event.Unverified = r.caller(event.Caller), r.projectName(), true
	if event.Event != wire.Prompted {
		return r.Gateway.Tell(ctx, event)
	}
	r.startTurn(ctx, fmt.Sprintf("before: %.60s", mask.Line(mask.Secrets(event.Context.Task))))
	status, err := r.Gateway.Tell(ctx, event)
	if s := status.Session; s != nil && s.Stopped != nil {
		r.notify("this session is stopped, and a prompt in a sandbox does not lift that. Use /resume in chat, or outside: bot sessions resume " + string(s.ID))
	}
	return status, err
}

// collect hands over a reply from chat, which starts a turn too.
func (r *relay) collect(request *http.Request) (any, error) {
	answer, err := r.own(request)
	if err == nil {
		r.startTurn(request.Context(), "before a reply from chat")
	}
	return answer, err
}

func (r *relay) startTurn(ctx context.Context, label string) {
	if _, err := r.checkpoints.Take(ctx, label); err != nil && ctx.Err() == nil {
		r.notify(err.Error())
	}
}

func (r *relay) notify(text string) {
	fmt.Fprintf(r.Notices, "bot: %s\r\n", mask.Line(text)) // the terminal may be raw
}

func (r *relay) status(request *http.Request) (any, error) {
	status, err := r.Gateway.Status(request.Context())
	return wire.Status{Version: status.Version, StartedAt: status.StartedAt, Freeze: status.Freeze}, err
}

// own passes on a call about a request or a question that was made from this sandbox.
func (r *relay) own(request *http.Request) (any, error) {
	subject, _, _ := strings.Cut(request.Pattern[len(request.Method)+1:], "{id}")
	subject += request.PathValue("id")
	if _, known := r.made.Load(subject); !known {
		return nil, fault.New(fault.NotFound, "this sandbox has asked nothing with that id")
	}
	call := client.Relayed{Method: request.Method, Path: request.URL.Path, Key: request.Header.Get("Idempotency-Key")}
	if request.Method == http.MethodGet {
		call.Wait, _ = time.ParseDuration(request.URL.Query().Get("wait")) // none is no wait
		call.Path += "?" + url.Values{"wait": {call.Wait.String()}}.Encode()
		return r.Gateway.Relay(request.Context(), call)
	}
	return withBody(func(ctx context.Context, body json.RawMessage) (json.RawMessage, error) {
		call.Body = body
		answer, err := r.Gateway.Relay(ctx, call)
		if err == nil && !strings.HasSuffix(call.Path, "/result") {
			r.note(subject, false)
		}
		return answer, err
	})(request)
}
