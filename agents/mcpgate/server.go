// Package mcpgate puts MCP clients behind the gateway: as a server of gated
// tools, and as a proxy that gates another server's.
//
// Nothing runs or is forwarded before the gateway has allowed it, and the model chooses neither who asks nor from where.
// When a client cancels a call or leaves, its requests are withdrawn, so a late answer does nothing.
package mcpgate

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"approvalbot/agents/job"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/wire"
)

const (
	// defaultWait stays under the shortest limit that common clients put on a call, 60 seconds.
	defaultWait = 50 * time.Second
	maxWait     = time.Hour
)

// Requester is who asks, and from where. The model chooses none of it.
type Requester struct {
	Gateway *client.Client
	Host    exchange.Host
	Caller  wire.Caller
	Options wire.Options
	// Cwd is absolute.
	Cwd string
}

type runInput struct {
	Command string `json:"command" jsonschema:"the shell command"`
	Cwd     string `json:"cwd,omitempty" jsonschema:"the working folder; by default the project's"`
}

type askInput struct {
	Title       string            `json:"title" jsonschema:"a yes-or-no question in one line"`
	Description string            `json:"description,omitempty" jsonschema:"what the person needs to know to answer"`
	Detail      string            `json:"detail,omitempty" jsonschema:"a diff, plan or other text to show verbatim"`
	Severity    approval.Severity `json:"severity,omitempty" jsonschema:"info, warning or critical"`
}

type waitInput struct {
	ID      approval.ID `json:"id" jsonschema:"the id from run_command, ask_approval or ask_question"`
	Seconds int         `json:"seconds,omitempty" jsonschema:"how long to wait at most; by default 50"`
}

// server holds the work that outlives a tool call but not the client.
type server struct {
	Requester
	connected context.Context
	work      sync.WaitGroup
}

// Serve offers the gated tools to one client. When it leaves or ctx ends, its
// pending requests are withdrawn and its running commands are stopped.
func Serve(ctx context.Context, r Requester, version string, transport mcp.Transport) error {
	connected, leave := context.WithCancel(ctx)
	s := &server{Requester: r, connected: connected}
	defer s.work.Wait()
	defer leave()

	tools := mcp.NewServer(&mcp.Implementation{Name: "approvalbot", Version: version}, nil)
	mcp.AddTool(tools, &mcp.Tool{
		Name: "run_command",
		Description: "Run a shell command once policy or a person allows it. If a person must be asked, this returns " +
			"status pending and an id at once, and the command runs when they allow it: get the outcome from wait_for_result. Do not send the command again.",
	}, handler(s, s.run))
	mcp.AddTool(tools, &mcp.Tool{
		Name:        "ask_approval",
		Description: "Ask a person to allow or deny an action. This returns an id at once: get the answer from wait_for_result, and act only if its status is allowed.",
	}, handler(s, s.ask))
	mcp.AddTool(tools, &mcp.Tool{
		Name:        "ask_question",
		Description: "Ask a person a question, with or without options. This returns an id at once: get the answer from wait_for_result. An answer allows nothing; use ask_approval for that.",
	}, handler(s, s.askQuestion))
	mcp.AddTool(tools, &mcp.Tool{
		Name:        "wait_for_result",
		Description: "Wait for the outcome of run_command, ask_approval or ask_question. While the status is pending or running, call it again.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, handler(s, s.wait))
	return tools.Run(ctx, transport)
}

// handler makes a tool of f, whose context also ends with the server's.
func handler[In any](s *server, f func(context.Context, In) (outcome, error)) mcp.ToolHandlerFor[In, outcome] {
	return func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, outcome, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.connected, cancel)()
		o, err := f(ctx, in)
		if err != nil {
			return nil, o, err
		}
		return &mcp.CallToolResult{IsError: o.failed}, o, nil
	}
}

// start does work in the background. It is given up if the call that began it is
// cancelled before keep is called, since the model then never learns its id.
func (s *server) start(call context.Context, work func(context.Context)) (keep func() bool) {
	ctx, cancel := context.WithCancel(s.connected)
	if call.Err() != nil {
		cancel()
	}
	s.work.Go(func() {
		defer cancel()
		work(ctx)
	})
	return context.AfterFunc(call, cancel)
}

// projectHost keeps the preset's reads in the project that holds dir. Policy takes a command's
// working folder for its project, and here the model chooses that folder.
type projectHost struct {
	exchange.Host
	dir string
}

func (h projectHost) Confine(r exchange.Reading) (*exchange.Refusal, error) {
	refusal, err := h.Host.Confine(r)
	if refusal != nil || err != nil {
		return refusal, err
	}
	files := lookup.New(h.Host)
	if files.CheckoutOf(files.Project(host.RealPath(h.dir)), r.Root) == "" {
		refusal = &exchange.Refusal{Arg: -1, Reason: "the working folder is outside the project"}
	}
	return refusal, nil
}

func (s *server) run(ctx context.Context, in runInput) (outcome, error) {
	cwd, err := job.Folder(s.Cwd, in.Cwd)
	if err != nil {
		return outcome{}, err
	}
	request := wire.Exec{Caller: s.Caller, Options: s.Options, Command: exchange.Command{Text: in.Command, Cwd: cwd}}
	request.Async, request.BestEffortDeliver = true, true
	j, err := job.Submit(ctx, s.Gateway, projectHost{s.Host, s.Cwd}, request)
	if err != nil {
		return requestOutcome(nil, err)
	}
	background, err := j.Background()
	if err != nil {
		return requestOutcome(nil, err)
	}
	record := j.Approval
	keep := s.start(ctx, func(ctx context.Context) { background.Finish(ctx, job.DefaultNotifyAfter) })
	defer keep()
	if record.Status == approval.Pending {
		return outcomeOf(record), nil
	}
	// The command is under way, so the model needs its id even if the gateway has just gone.
	if latest, err := s.wait(ctx, waitInput{ID: record.ID}); err == nil {
		return latest, nil
	}
	return outcomeOf(record), nil
}

func (s *server) ask(ctx context.Context, in askInput) (outcome, error) {
	subject := approval.Subject{Title: in.Title, Description: in.Description, Detail: in.Detail, Severity: in.Severity, Cwd: s.Cwd}
	subject.Project = host.ProjectPath(s.Host, s.Cwd)
	ticket, err := s.Gateway.Question(ctx, s.Caller, subject, s.Options)
	if err != nil {
		return requestOutcome(nil, err)
	}
	record := ticket.Approval
	keep := s.start(ctx, func(ctx context.Context) { _ = ticket.Await(ctx) }) // the answer is read from the record
	defer keep()
	return outcomeOf(record), nil
}

func (s *server) wait(ctx context.Context, in waitInput) (outcome, error) {
	if in.ID == "" {
		return outcome{}, errors.New("give the id that run_command, ask_approval or ask_question returned")
	}
	timeout := defaultWait
	if in.Seconds > 0 {
		timeout = time.Duration(min(in.Seconds, int(maxWait.Seconds()))) * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if id, ok := strings.CutPrefix(string(in.ID), questionPrefix); ok {
		return s.waitForReply(ctx, approval.QuestionID(id))
	}
	record, err := job.Wait(ctx, s.Gateway, in.ID)
	switch {
	case !errors.Is(err, context.DeadlineExceeded):
		return requestOutcome(record, err)
	case record == nil:
		return outcome{}, errors.New("the gateway did not answer in time; call wait_for_result again")
	}
	return outcomeOf(record), nil
}
