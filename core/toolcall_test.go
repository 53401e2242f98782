package core

import (
	"testing"

	"approvalbot/core/policy/arguments"
	"approvalbot/core/policy/exchange"
)

func TestAnArgumentIsSecretByTheKeyThatItStandsUnder(t *testing.T) {
	values, err := arguments.Parse([]byte(`{"api":[{"key":"abcd"}],"credentials":{"pin":"abcd","user":"ana"},"sort":{"key":"name"},"tests":{"pass":3}}`))
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"api":[{"key":"***"}],"credentials":{"pin":"***","user":"ana"},"sort":{"key":"name"},"tests":{"pass":3}}`
	if got := arguments.Text(new(settings).maskedArguments(&exchange.ToolCall{}, values)); got != want {
		t.Errorf("got %s", got)
	}
}
