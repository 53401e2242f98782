package signal

import (
	"encoding/json"
	"testing"
	"time"

	"approvalbot/core/chat"
)

func TestSendFailsOnlyIfNobodyGotIt(t *testing.T) {
	type outcome struct {
		failed, permanent bool
		wait              time.Duration
	}
	for results, want := range map[string]outcome{
		`{"type":"IDENTITY_FAILURE"},{"type":"SUCCESS"}`:             {},
		`{"type":"IDENTITY_FAILURE"}`:                                {true, true, 0},
		`{"type":"INVALID_PRE_KEY_FAILURE"}`:                         {true, true, 0},
		`{"type":"NETWORK_FAILURE"},{"type":"UNREGISTERED_FAILURE"}`: {true, false, 0},
		`{"type":"RATE_LIMIT_FAILURE","retryAfterSeconds":9},{"type":"RATE_LIMIT_FAILURE","retryAfterSeconds":2}`: {true, false, 9 * time.Second},
	} {
		var r sendResult
		if err := json.Unmarshal([]byte(`{"results":[`+results+`]}`), &r); err != nil {
			t.Fatal(err)
		}
		err := r.failure()
		if permanent, wait := chat.Classify(err); (outcome{err != nil, permanent, wait}) != want {
			t.Errorf("%s: %v, permanent %t, wait %v", results, err, permanent, wait)
		}
	}
}

func FuzzParseEvent(f *testing.F) {
	f.Add(`{"envelope":{"sourceNumber":"+15550100001","dataMessage":{"timestamp":1,"message":"x","groupInfo":{"groupId":"AA=="}}}}`)
	f.Add(`{"envelope":{"sourceNumber":"+15550100000","syncMessage":{"sentMessage":{"destinationNumber":"+15550100000","timestamp":1,` +
		`"reaction":{"emoji":"👍","targetAuthorNumber":"+15550100000","targetSentTimestamp":1}}}}}`)
	f.Fuzz(func(t *testing.T, data string) {
		in, err := parseEvent([]byte(data), person{number: "+15550100000"})
		if in != nil && (err != nil || in.from == person{} || (in.text == "") == (in.emoji == "")) {
			t.Errorf("got %+v, %v", in, err)
		}
	})
}
