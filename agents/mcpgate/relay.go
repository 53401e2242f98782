package mcpgate

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"approvalbot/agents/job"
	"approvalbot/core/approval"
	"approvalbot/core/mask"
	"approvalbot/internal/lines"
)

// maxMessage bounds one line from the client.
const maxMessage = 32 << 20

// relay carries messages between one client and one server.
type relay struct {
	// ask puts a tools/call to the gateway.
	ask func(context.Context, message) (*job.Tool, error)
	log io.Writer

	toClient, toServer lineWriter

	mu sync.Mutex
	// held cancels each call that waits for a person, by its id.
	held    map[string]context.CancelFunc
	waiting sync.WaitGroup
}

// lineWriter keeps the lines of several writers apart.
type lineWriter struct {
	sync.Mutex
	w io.Writer
}

func (o *lineWriter) send(line []byte) {
	o.Lock()
	defer o.Unlock()
	o.write(line)
}

// write ignores errors: a side that has left is noticed where it is read.
func (o *lineWriter) write(line []byte) { _, _ = o.w.Write(append(line, '\n')) }

// fromServer copies the server's output, of any size, without splitting a line.
func (r *relay) fromServer(output io.Reader) {
	in := bufio.NewReaderSize(output, 64<<10)
	for {
		part, err := in.ReadSlice('\n')
		r.toClient.Lock()
		for ; errors.Is(err, bufio.ErrBufferFull); part, err = in.ReadSlice('\n') {
			_, _ = r.toClient.w.Write(part)
		}
		if len(part) > 0 {
			_, _ = r.toClient.w.Write(part)
		}
		r.toClient.Unlock()
		if err != nil {
			return
		}
	}
}

// fromClient handles the client's messages in order until it leaves or ctx
// ends, and then withdraws the calls that are still held.
func (r *relay) fromClient(ctx context.Context, input io.Reader) {
	ctx, leave := context.WithCancel(ctx)
	defer r.waiting.Wait()
	defer leave()
	type read struct {
		line []byte
		err  error
	}
	reads := make(chan read)
	go func() {
		for in := lines.NewReader(input, maxMessage); ctx.Err() == nil; {
			line, err := in.Next()
			select {
			case reads <- read{line, err}:
			case <-ctx.Done():
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case next := <-reads:
			switch {
			case errors.Is(next.err, lines.ErrTooLong):
				start, _ := members(next.line, "id")
				r.reject([]message{{id: start["id"]}}, false, fmt.Errorf("the message is larger than %d MiB", maxMessage>>20))
			case next.err != nil:
				return
			case len(bytes.TrimSpace(next.line)) > 0:
				r.handle(ctx, next.line)
			}
		}
	}
}

func (r *relay) handle(ctx context.Context, line []byte) {
	messages, batch, err := parse(line)
	if err != nil {
		r.reject(messages, batch, err)
		return
	}
	// In valid JSON a carriage return is only spacing, but some servers start a new message at one.
	line = bytes.ReplaceAll(line, []byte("\r"), []byte(" "))
	for _, m := range messages {
		if m.method == methodCall {
			r.gate(ctx, m, line)
			return
		}
		if m.method == methodCancel && r.release(m.cancels) && !batch {
			return // the server never saw that call
		}
	}
	r.toServer.send(line)
}

// gate forwards or refuses a call. One that needs a person is held, and later messages pass it.
func (r *relay) gate(ctx context.Context, call message, line []byte) {
	r.mu.Lock()
	_, taken := r.held[idKey(call.id)]
	r.mu.Unlock()
	if taken {
		r.reject([]message{call}, false, errors.New("a call with this id is still waiting for approval"))
		return
	}
	ticket, err := r.ask(ctx, call)
	if err == nil && ticket.Approval != nil && ticket.Approval.Status == approval.Pending {
		r.hold(ctx, call, line, ticket)
		return
	}
	if err == nil {
		err = ticket.Await(ctx)
	}
	if err != nil {
		r.refuse(call, err)
		return
	}
	r.toServer.send(line)
}

func (r *relay) hold(ctx context.Context, call message, line []byte, ticket *job.Tool) {
	ctx, cancel := context.WithCancel(ctx)
	r.mu.Lock()
	r.held[idKey(call.id)] = cancel
	r.mu.Unlock()
	r.waiting.Go(func() {
		defer cancel()
		err := ticket.Await(ctx)
		// With the server's input locked, a cancellation either stops the call here or follows it there.
		r.toServer.Lock()
		r.mu.Lock()
		wanted := ctx.Err() == nil
		if wanted {
			delete(r.held, idKey(call.id))
		}
		r.mu.Unlock()
		if wanted && err == nil {
			r.toServer.write(line)
		}
		r.toServer.Unlock()
		if wanted && err != nil {
			r.refuse(call, err)
		}
	})
}

// release gives up a held call, and reports whether there was one.
func (r *relay) release(id json.RawMessage) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	cancel, ok := r.held[idKey(id)]
	if ok {
		cancel()
		delete(r.held, idKey(id))
	}
	return ok
}

// response is a JSON-RPC answer that repeats the id exactly as it was written.
type response struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  *refusal        `json:"result,omitempty"`
	Error   *jsonrpc.Error  `json:"error,omitempty"`
}

type refusal struct {
	Content []mcp.Content `json:"content"`
	IsError bool          `json:"isError"`
}

// refuse answers with a failed tool result, which clients show to the model, unlike a protocol error.
func (r *relay) refuse(call message, cause error) {
	text := &mcp.TextContent{Text: "The tool was not called. " + cause.Error()}
	r.answer(response{Version: "2.0", ID: call.id, Result: &refusal{[]mcp.Content{text}, true}})
}

// reject answers each request in a line that is not passed on.
func (r *relay) reject(messages []message, batch bool, cause error) {
	fmt.Fprintln(r.log, "bot: a message was not passed on:", mask.Line(mask.Secrets(cause.Error())))
	failure := &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "approvalbot: " + cause.Error()}
	if errors.Is(cause, errNotJSON) {
		failure.Code = jsonrpc.CodeParseError
		r.answer(response{Version: "2.0", Error: failure})
	}
	var answers []response
	for _, m := range messages {
		if idKey(m.id) != "" {
			answers = append(answers, response{Version: "2.0", ID: m.id, Error: failure})
		}
	}
	switch {
	case len(answers) == 0:
	case batch:
		r.answer(answers)
	default:
		r.answer(answers[0])
	}
}

func (r *relay) answer(value any) {
	line, _ := json.Marshal(value) // responses always encode
	r.toClient.send(line)
}
