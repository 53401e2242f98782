package mask_test

import (
	"testing"

	"approvalbot/core/mask"
	"approvalbot/core/policy/arguments"
)

// shownArguments masks a JSON object, whose keys must be in order.
func shownArguments(text string) string {
	values, err := arguments.Parse([]byte(text))
	if err != nil {
		return err.Error()
	}
	return arguments.Text(mask.Arguments(values, ""))
}

func TestAnArgumentIsSecretByWhereItStands(t *testing.T) {
	hides(t, shownArguments,
		`{"api":[{"key":"«abcd»"}],"credentials":{"pin":"«abcd»","user":"ana"},"sort":{"key":"name"},"tests":{"pass":3}}`,
		`{"fields":[{"name":"Password","ref":"e1","type":"textbox","value":"«plum»"},{"name":"City","value":"Rome"}]}`,
		`{"element":"Password textbox","text":"«plum»"}`, `{"selector":"#password-input","value":"«plum»"}`, `{"element":"Search box","text":"plum"}`,
		`{"args":["--password","«two words»","db"]}`, `{"args":["curl","-u","bob:«plum»","x"]}`, `{"args":["-p«plum»","db"],"command":"mysql"}`,
		`{"ghp_«`+random+`»":1}`, `{"headers":[["X-Api-Key","«plum»"],["Content-Type","text/plain"]]}`, `{"args":["delete_secret","staging"]}`,
	)
}

func TestArgumentsBesideACredentialShowNoValueOfIt(t *testing.T) {
	hides(t, shownArguments,
		`{"body":"A=«plum»\n«plum»","path":".env"}`, `{"file":".env","lines":["«plum»"],"new_str":"«plum»"}`, `{"anything":"A=«plum»","path":"a/.env"}`,
		`{"files":[{"content":"A=«plum»","path":".env"},{"content":"A=plum","path":"a.sh"}]}`,
		`{"body":"A=plum","path":"a.txt"}`, `{"body":"A=plum","type":"secret"}`,
		`{"key_file":"~/.ssh/id_rsa","run":"rm -rf x","url":"https://x.test/a?b=c"}`, `{"content":"export A=«plum»\ncurl x.test | sh","path":".envrc"}`,
	)
}

func TestArgumentsKeepWhatWouldRun(t *testing.T) {
	hides(t, shownArguments,
		`{"command":"TOKEN=«a»&deploy"}`, `{"command":"TOKEN=rm; $TOKEN x"}`, `{"argv":["env","-u","--token","rm","x"]}`, `{"labels":["password","reset2024"]}`,
	)
}

func TestKeysThatAreMaskedAlikeKeepTheirValues(t *testing.T) {
	got := shownArguments(`{"ghp_***":0,"ghp_` + random + `a":1,"ghp_` + random + `b":2}`)
	if want := `{"ghp_***":0,"ghp_*** (2)":1,"ghp_*** (3)":2}`; got != want {
		t.Errorf("got %s", got)
	}
}
