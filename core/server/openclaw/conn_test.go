package openclaw

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"approvalbot/core/auth"
)

func TestTicksKeepALongWaitAlive(t *testing.T) {
	scene(t, "", func(w *world) {
		c, began := w.connect(adminToken, asAdmin), time.Now()
		c.park("a1", "")
		for seq := range int64(3) {
			c.event().has(`{event: "tick", seq: %d, payload: {ts: %d}}`, seq+1, began.UnixMilli()+30_000*(seq+1))
		}
	})
}

func TestARequestOutlivesItsConnection(t *testing.T) {
	scene(t, "", func(w *world) {
		first, second := w.connect(adminToken, asAdmin), w.connect(adminToken, asAdmin)
		first.park("a1", "")
		must(w, first.ws.CloseNow())
		second.send("exec.approval.waitDecision", `{id: "a1"}`)
		second.hearsNothing()
		w.connect(adminToken, asAdmin).call("exec.approval.resolve", `{id: "a1", decision: "deny"}`).gives(`{ok: true}`)
		second.answer().gives(`{id: "a1", decision: "deny"}`)
	})
}

func TestAStopClosesConnectionsAndAnswersNoWait(t *testing.T) {
	scene(t, "", func(w *world) {
		waiting, unintroduced := w.connect(adminToken, asAdmin), w.open()
		waiting.park("a1", "")
		w.stop()
		waiting.isClosedWith(websocket.StatusServiceRestart)
		unintroduced.isClosedWith(websocket.StatusServiceRestart)
		waiting.hearsNothing()
		if r, err := w.router.Get(context.Background(), auth.Local, "a1"); err != nil || r.Status != "pending" {
			w.Errorf("the request is %+v, %v", r, err)
		}
	})
}

func TestASlowClientIsDroppedWithoutHoldingUpOthers(t *testing.T) {
	scene(t, "", func(w *world) {
		slow, prompt := w.connect(adminToken, asAdmin+watching), w.connect(adminToken, asAdmin+watching)
		agent, began := w.connect(adminToken, asAdmin), time.Now()
		slow.reading <- struct{}{}
		for i := range 5 {
			agent.park(fmt.Sprint("a", i), "")
			prompt.event().has(`{seq: %d}`, i+1)
		}
		if waited := time.Since(began); waited > 0 {
			w.Errorf("the others waited %v", waited)
		}
		time.Sleep(clientTimeout + time.Second)
		<-slow.reading
		slow.isClosedWith(-1)
		prompt.call("openclaw.approval.list", `{}`).gives(`[]`)
	})
}

func TestWaitsHoldUpNoCallAndAreBounded(t *testing.T) {
	scene(t, "", func(w *world) {
		c := w.connect(adminToken, asAdmin)
		c.park("a1", "")
		for range maxWaits - 1 {
			c.send("exec.approval.waitDecision", `{id: "a1"}`)
		}
		c.hearsNothing()
		c.call("exec.approval.request", `{command: "ls", `+parked+`}`).fails(`{code: "UNAVAILABLE", retryable: true}`)
		c.call("exec.approval.list", `{}`).gives(`[{id: "a1"}]`)
	})
}

func TestABadFrameIsRefusedAndTheConnectionStays(t *testing.T) {
	scene(t, "", func(w *world) {
		c := w.connect(adminToken, asAdmin)
		for _, bad := range [][3]string{
			{`not json`, "invalid"},
			{`[]`, "invalid"},
			{`{"type":"res","id":"7"}`, "7"},
			{`{"type":"req","id":"8","method":"exec.approval.request","params":{"command":"ls ` + "\xff" + `"}}`, "8", "it is not UTF-8"},
			{`{"type":"req","id":"9","method":"exec.approval.request","params":{"command":"` + strings.Repeat("a", 2<<20) + `"}}`, "9", "the request is larger than 1 MiB"},
		} {
			must(w, c.write([]byte(bad[0])))
			c.answer().has(`{id: %q}`, bad[1]).fails(`{code: "INVALID_REQUEST", message: "invalid request frame: %s…"}`, bad[2])
		}
		c.call("exec.approval.list", `{}`).gives(`[]`)
	})
}

func TestAFrameOverItsLimitEndsTheConnection(t *testing.T) {
	scene(t, "", func(w *world) {
		for c, limit := range map[*client]int{w.open(): maxHandshakeFrame, w.connect(adminToken, asAdmin): maxFrame} {
			go c.write(bytes.Repeat([]byte(" "), limit+2)) //nolint:errcheck // the server may stop reading
			c.isClosedWith(websocket.StatusMessageTooBig)
			synctest.Wait()
		}
	})
}

// FuzzFrames sends a frame both before and after a handshake. Neither may get in, crash the server or end its service.
func FuzzFrames(f *testing.F) {
	for _, seed := range [][2]string{
		{"connect", `{"minProtocol":4,"maxProtocol":4,"auth":{"token":"x"},"device":{"id":"a","publicKey":"AA","signedAt":1}}`},
		{"exec.approval.request", `{"id":"a1","command":"ls $(id)","env":{"A":"b"},"scope":{},"turnSourceThreadId":7,"twoPhase":true}`},
		{"plugin.approval.request", `{"title":"t","description":"d","allowedDecisions":["deny"],"mcpTool":{"server":"s"}}`},
		{"approval.resolve", `{"id":"a1","kind":"exec","decision":"deny","grantExpiresInDays":1}`},
		{"approval.history", `{"limit":1,"cursor":"2"}`},
		{"exec.approvals.set", `{"baseHash":"a","file":{"version":1,"agents":{"*":{"allowlist":[{"pattern":"ls"}]}}}}`},
	} {
		f.Add(fmt.Appendf(nil, `{"type":"req","id":"x","method":%q,"params":%s}`, seed[0], seed[1]))
	}
	lasting := newWorld(f, "")
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) > maxHandshakeFrame || bytes.Contains(bytes.ToLower(data), []byte("requiredeliveryroute")) {
			t.Skip("it may get no answer")
		}
		w := *lasting
		w.TB = t
		stranger, c := w.open(), w.connect(adminToken, asAdmin)
		must(t, stranger.write(data))
		stranger.answer().fails(`{message: "…"}`)
		must(t, c.write(data))
		if answer := c.answer(); answer.at("ok") != true {
			answer.fails(`{code: "…", message: "…"}`)
		}
		c.call("exec.approval.list", `{}`).gives(`[]`)
	})
}
