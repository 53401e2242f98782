package hook

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core/client"
	"approvalbot/core/policy/exchange"
)

func TestAStuckAgentIsRefusedBeforeItsTimeout(t *testing.T) {
	for agent, timeout := range map[Name]time.Duration{Claude: 10 * time.Minute, Gemini: time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			stdin, open := io.Pipe()
			defer open.Close()
			start := time.Now()
			err := Gate{Agent: agent}.Run(t.Context(), stdin, io.Discard)
			if waited := time.Since(start); err == nil || waited >= timeout || waited < timeout/2 {
				t.Errorf("%s: got %v after %s", agent, err, waited)
			}
		})
	}
}

// stuckHost is a machine whose file system hangs until it is released.
type stuckHost struct {
	exchange.Facts
	release chan struct{}
}

func (h stuckHost) Describe() exchange.Machine {
	<-h.release
	panic("released")
}

const readEvent = `{"hook_event_name":"BeforeTool","cwd":"/app","tool_name":"read_file","tool_input":{"file_path":"a"}}`

func TestWorkThatHangsIsRefusedBeforeTheAgentsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := stuckHost{release: make(chan struct{})}
		defer close(host.release)
		var out strings.Builder
		start := time.Now()
		err := Gate{Agent: Gemini, Host: host, AgentTimeout: time.Hour}.Run(t.Context(), strings.NewReader(readEvent), &out)
		if waited := time.Since(start); err != nil || waited >= time.Hour || waited < 59*time.Minute || !strings.Contains(out.String(), `"deny"`) {
			t.Errorf("got %q, %v after %s", &out, err, waited)
		}
	})
}

func TestAPanicIsARefusal(t *testing.T) {
	host := stuckHost{release: make(chan struct{})}
	close(host.release)
	var out strings.Builder
	err := Gate{Agent: Gemini, Host: host}.Run(t.Context(), strings.NewReader(readEvent), &out)
	if err != nil || !strings.Contains(out.String(), `"deny"`) || !strings.Contains(out.String(), "crashed") {
		t.Errorf("got %q, %v", &out, err)
	}
}

func TestAnAllowThatComesAfterTheHookWasStoppedIsDropped(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	_, err := bounded(ctx, time.Minute, func() (answer, error) {
		stop()
		return answer{verdict: allow}, nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzNothingIsAllowedWithoutAGateway(f *testing.F) {
	f.Add(readEvent)
	f.Add("\ufeff" + `{"hook_event_name":"beforeMCPExecution","workspace_roots":["/app"],"tool_name":"x","tool_input":"{}"}`)
	f.Add(`{"hook_event_name":"PreToolUse","cwd":"/app","tool_name":"Bash","tool_input":{"command":"true"}}`)
	f.Add(`{"hook_event_name":"question.asked","cwd":"/app","tool_name":"question","tool_input":{"questions":[{"question":"?","options":["a",{"label":"b"}]}]}}`)
	gateway := client.Local(f.TempDir(), "")
	f.Fuzz(func(t *testing.T, event string) {
		for _, agent := range []Name{Codex, Gemini, Cursor, OpenCode} {
			var out strings.Builder
			err := Gate{Agent: agent, Gateway: gateway, Host: exchange.Facts{}}.Run(t.Context(), strings.NewReader(event), &out)
			refused := strings.Contains(out.String(), `:"deny"`)
			// At a dialog and at the events that gate nothing, silence allows nothing.
			p, _ := readPayload(strings.NewReader(event))
			if agent.contract().stages[p.Event] > beforeCall && err == nil && out.Len() == 0 {
				continue
			}
			if refused == (err != nil) || strings.Contains(out.String(), "hook crashed") {
				t.Errorf("%s: got %q, %v", agent, &out, err)
			}
		}
	})
}
