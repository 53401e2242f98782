package mcpgate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"approvalbot/agents/job"
	"approvalbot/agents/runner"
	"approvalbot/agents/toolpath"
	"approvalbot/core/mask"
	"approvalbot/core/policy/arguments"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// stopTimeout is how long a server has to exit once it is told to.
const stopTimeout = 3 * time.Second

// Proxy stands between a client and another MCP server, and puts each tools/call to the gateway.
type Proxy struct {
	Requester
	// Argv starts the server.
	Argv []string
	// Name stands for the server in tool names: mcp__NAME__TOOL. By default it is
	// made from all of Argv, so that a grant for one server never covers another.
	Name string
}

// Run starts the server and relays until it exits, and returns its exit status. The end of ctx stops it.
func (p Proxy) Run(ctx context.Context, in io.Reader, out, log io.Writer) (int, error) {
	secrets, err := p.Gateway.SecretEnv(ctx, p.Caller, p.Cwd)
	if err != nil {
		fmt.Fprintln(log, "bot: tool calls are refused until this is put right:", err)
	}
	server := exec.CommandContext(ctx, p.Argv[0], p.Argv[1:]...)
	server.Env, server.Stderr = runner.WithoutSecrets(os.Environ(), secrets), log
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) }
	server.WaitDelay = stopTimeout
	output, outputEnd := io.Pipe()
	server.Stdout = outputEnd
	input, err := server.StdinPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return 0, fmt.Errorf("cannot start the MCP server: %w", err)
	}

	r := p.relay(server.Env, out, input, log)
	serving, stop := context.WithCancel(ctx)
	var both sync.WaitGroup
	both.Go(func() { r.fromServer(output) })
	both.Go(func() {
		r.fromClient(serving, in)
		input.Close()
	})
	_ = server.Wait() // its state says how it ended
	stop()
	outputEnd.Close()
	both.Wait()
	if status, ok := server.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return server.ProcessState.ExitCode(), nil
}

// relay connects a client to a server that was started with environ.
func (p Proxy) relay(environ []string, toClient, toServer, log io.Writer) *relay {
	commandLine := exchange.Command{Argv: p.Argv}.Display()
	digest := sha256.Sum256([]byte(commandLine))
	name := cmp.Or(p.Name, fmt.Sprintf("%s-%x", filepath.Base(p.Argv[0]), digest[:4]))
	ask := func(ctx context.Context, call message) (*job.Tool, error) {
		request, err := p.describe(call, name, commandLine)
		if err != nil {
			return nil, err
		}
		ticket, err := job.SubmitTool(ctx, p.Gateway, p.Host, request)
		if err != nil {
			return nil, err
		}
		// The gateway may have been away, or configured otherwise, when the server started.
		if len(runner.WithoutSecrets(environ, ticket.SecretEnv)) < len(environ) {
			withdrawn, withdraw := context.WithCancel(ctx)
			withdraw()
			_ = ticket.Await(withdrawn)
			return nil, errors.New("the MCP server inherited a variable that holds one of the gateway's secrets; restart the MCP server")
		}
		return ticket, nil
	}
	return &relay{ask: ask, log: log, toClient: lineWriter{w: toClient}, toServer: lineWriter{w: toServer}, held: map[string]context.CancelFunc{}}
}

func (p Proxy) describe(call message, server, commandLine string) (wire.Tool, error) {
	if len(call.arguments) > wire.MaxRequestBytes {
		return wire.Tool{}, errors.New("its arguments are larger than 1 MiB; send them in smaller parts")
	}
	args, err := arguments.Parse(call.arguments)
	if err != nil {
		return wire.Tool{}, err
	}
	paths, err := toolpath.InArguments(args, p.Host.Describe().Home)
	if err != nil {
		return wire.Tool{}, err
	}
	shown := mask.Arguments(args, toolpath.Credential(p.Cwd, paths...))
	tool := exchange.ToolCall{Name: "mcp__" + server + "__" + call.tool, Class: exchange.ToolOther, Paths: paths, Cwd: p.Cwd}
	tool.SetArguments(call.arguments)
	return wire.Tool{
		Caller: p.Caller, Options: p.Options, Call: tool,
		Title: "Call " + call.tool + " on " + server, Description: "MCP server: " + commandLine, Detail: shown.List(),
	}, nil
}
