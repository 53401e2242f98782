package hook

import "testing"

func TestThePromptGuardKnowsEveryWrapperAndInterpreter(t *testing.T) {
	for command, refused := range map[string]bool{
		"flock l bash": true, "flock l -c sh": true, "nodejs": true, "php -a": true, "tcsh": true, "sudo -u me bash": true, "ionice -c3 python3": true,
		"uv run python": true, "sudo -i": true, "su -": true, "stdbuf -o0 node": true, "busybox sh": true,

		"flock l make": false, "nodejs x.js": false, "ls | xargs python3": false, "xargs -a list node": false, "sudo -i ls": false, "su -c ls me": false,
		"find . -exec python3 {} +": false, "sudo apt-get install -y nodejs": false, "node -v": false, "java -version": false, "bun install": false,
		"sudo -u me which python": false, "python3 -c 'print(1)'": false, "echo 'unclosed\npython": false,
	} {
		if err := refusePrompts(command); (err != nil) != refused {
			t.Errorf("%q: got %v", command, err)
		}
	}
}
