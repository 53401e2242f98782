package mask_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"approvalbot/core/mask"
)

// random is made at run time so that secret scanners pass this file.
var random = strings.Repeat("aB3", 12)

var masked = [][2]string{
	{"GITHUB_TOKEN=abc123 gh pr list", "GITHUB_TOKEN=*** gh pr list"},
	{"export OPENAI_KEY='two words'; make", "export OPENAI_KEY='***'; make"},
	{`PGPASSWORD="a b;c" psql`, `PGPASSWORD="***;***" psql`},
	{"docker run -e DB_PASS=x1 img", "docker run -e DB_PASS=*** img"},
	{"sudo mysql -v --password hunter2 db", "sudo mysql -v --password *** db"},
	{"mysql --password='pa$$&word' db", "mysql --password='***&***' db"},
	{"mysql -uroot -phunter2 db", "mysql -uroot -p*** db"},
	{"deploy \\\n  --api-key k1 \\\n  --force", "deploy \\\n  --api-key *** \\\n  --force"},
	{"curl -u me:hunter2 https://x.test", "curl -u me:*** https://x.test"},
	{`curl -H "Authorization: Bearer abc.def" x.test`, `curl -H "Authorization: Bearer ***" x.test`},
	{`curl -H 'X-Api-Key: k1' x.test`, `curl -H 'X-Api-Key: ***' x.test`},
	{"curl 'x.test/?a=1&access_token=t1&b=2'", "curl 'x.test/?a=1&access_token=***&b=2'"},
	{"psql postgres://me:p@ss@db.test/app", "psql postgres://me:***@db.test/app"},
	{`{"user": "me", "password": "a b", "n": 1}`, `{"user": "me", "password": "***", "n": 1}`},
	{`curl -d "{\"token\":\"t1\"}" x.test`, `curl -d "{\"token\":\"***\"}" x.test`},
	{"sshpass -p pw ssh -p 22 host", "sshpass -p *** ssh -p 22 host"},
	{"docker login -p pw && mkdir -p out", "docker login -p *** && mkdir -p out"},
	{"x --secret-key /Kq9/x", "x --secret-key ***"},
	{"bash -lc 'API_KEY=k1 ./deploy --token t1'", "bash -lc 'API_KEY=*** ./deploy --token ***'"},
	{"sudo -E npx -y deploy --token t1", "sudo -E npx -y deploy --token ***"},
	{"ssh -p 22 host deploy --token t1", "ssh -p 22 host deploy --token ***"},
	{"password: hunter2", "password: ***"},
	{"ghp_" + random, "ghp_***"},
	{"use sk-ant-" + random + ".", "use sk-***."},
	{"GET /bot123456789:" + random + "/getMe", "GET /bot123456789:***/getMe"},
	{"x eyJ" + random + ".eyJ" + random + "." + random, "x eyJ***"},
	{"x M" + random[:23] + ".abcdef." + random, "x M" + random[:23] + ".***"},
	{
		"-----BEGIN RSA PRIVATE KEY-----\n" + random + "\nQq==\n-----END RSA PRIVATE KEY-----\nls",
		"-----BEGIN RSA PRIVATE KEY-----\n***\n***\n-----END RSA PRIVATE KEY-----\nls",
	},
	{"TOKEN=a;rm -rf x", "TOKEN=***;rm -rf x"},
	{`TOKEN="a$(rm x)b" make`, `TOKEN="***$(rm x)b" make`},
	{"TOKEN=a`rm x`", "TOKEN=***`rm x`"},
	{"eval TOKEN='a rm -rf x'", "eval TOKEN='*** rm -rf x'"},
	{"echo --token 'a;reboot' | sh", "echo --token '***;reboot' | sh"},
	{"./token=a/../../bin/rm x", "./token=***/../../bin/rm x"},
	{`TOKEN=t1; curl -H "Authorization: Bearer $TOKEN"`, `TOKEN=***; curl -H "Authorization: Bearer $TOKEN"`},
}

var untouched = []string{
	"git commit -m 'fix the token parser' && go test ./...",
	"sort --key=2 -u a:b", "docker run -u 1000:1000 -p 80:80 img", "llm --max-tokens 5 --token-file t.txt",
	"docker login --password-stdin host", "psql --no-password app", "invalid token: expired", "git clone ssh://git@host/x",
	"GIT_ASKPASS=/tmp/x git pull", "pip install sk-learn-extras-for-all",
	"TOKEN= rm -rf x", "TOKEN=$(cat t) make", "x --token\nrm y", "x --token ; rm y", "rm -rf -- --token /",
	"env -u --token rm -rf x", "sudo -u root -p --password rm x", "sudo -p Authorization: rm x",
	"mysql app; find . -print", "find /var/lib/mysql -print", "npm login -p x", "rm -rf password: ~", `rm -rf "token": "/srv"`,
	"git -c alias.token='!rm x' token", "TOKEN=rm; X=$TOKEN; $X y", "TOKEN=m; r${TOKEN} y",
	`A="x y"--token rm x`, `sudo -p "a b" env -u --token rm x`, "A=$(x)--token rm x",
	"ssh -p 22 host env -u --token rm x", `> " "--token rm x`,
	"TOKEN=rm; $TOKEN -rf x", `SECRET='rm x'; bash -c "$SECRET"`, `echo "TOKEN=";rm x;echo ""`,
	"cat <<'EOF'\n-----BEGIN PRIVATE KEY-----\nEOF\n-----END\nrm x",
	"echo -----BEGIN PRIVATE KEY-----\nreboot\n-----END PRIVATE KEY-----",
}

func TestSecretsAreHiddenAndCodeIsNot(t *testing.T) {
	for _, c := range masked {
		if got := mask.Secrets(c[0]); got != c[1] {
			t.Errorf("Secrets(%q)\n got %q\nwant %q", c[0], got, c[1])
		}
	}
	for _, text := range untouched {
		if got := mask.Secrets(text); got != text {
			t.Errorf("Secrets(%q) = %q, want it unchanged", text, got)
		}
	}
}

func TestEnvHidesByNameAndByValue(t *testing.T) {
	for _, c := range [][3]string{
		{"API_TOKEN", "two words", "***"}, {"API_TOKEN", "", ""}, {"CI", "1", "1"}, {"PWD", "/src", "/src"},
		{"DATABASE_URL", "postgres://me:pw@db/x", "postgres://me:***@db/x"},
	} {
		if got := mask.Env(c[0], c[1]); got != c[2] {
			t.Errorf("Env(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestKnownLiteralsAreHiddenWherever(t *testing.T) {
	got := mask.New("plainsecret", "secret;two", "1", "").Secrets("1 xplainsecret;twox TOKEN=a")
	if want := "1 x***;***x TOKEN=***"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInvisibleCharactersBecomeEscapes(t *testing.T) {
	const text = "é日本♾️\n\r\t\x1b[2K\u202e\u200b\u00a0\u3164\ufe0f\U000e0041\xff\ufffd"
	const tail = `\r\t\x1B[2K\u{202E}\u{200B}\u{00A0}\u{3164}\u{FE0F}\u{E0041}\xFF` + "\ufffd"
	if got := mask.Visible(text); got != "é日本♾️\n"+tail {
		t.Errorf("Visible = %q", got)
	}
	if got := mask.Line(text); got != `é日本♾️\n`+tail {
		t.Errorf("Line = %q", got)
	}
}

func syntax(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("`;|&<>()'\"\\\n", r) {
			return r
		}
		return -1
	}, text)
}

func FuzzMaskingKeepsSyntaxAndSettles(f *testing.F) {
	for _, c := range masked {
		f.Add(c[0])
	}
	for _, text := range untouched {
		f.Add(text)
	}
	for _, form := range forms {
		f.Add(strings.ReplaceAll(form, "§", "Zq7xW2"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		once := mask.Secrets(text)
		if syntax(once) != syntax(text) || strings.Count(once, "$(") != strings.Count(text, "$(") {
			t.Errorf("%q lost syntax: %q", text, once)
		}
		if twice := mask.Secrets(once); twice != once {
			t.Errorf("%q became %q and then %q", text, once, twice)
		}
		if line := mask.Line(text); !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || mask.Line(line) != line {
			t.Errorf("Line(%q) = %q", text, line)
		}
	})
}

// Reading the repeated part again for each word in it would outlast the test's time limit.
func TestASecretAfterMegabytesOfNearMissesIsHidden(t *testing.T) {
	for _, shape := range [][3]string{{"curl ", "-u.", ""}, {"kind: Secret", " data:", ""}, {"echo", " ''", ";"}, {"-----BEGIN PRIVATE KEY-----", " n", "-----END"}} {
		text := shape[0] + strings.Repeat(shape[1], 2<<20) + shape[2] + " --token "
		if got := mask.Secrets(text + "hunter2"); got != text+mask.Hidden {
			t.Errorf("%q: it ends in %q", shape, got[len(got)-20:])
		}
	}
}

func BenchmarkSecrets(b *testing.B) {
	texts := map[string]string{"ordinary": untouched[0], "secret": masked[0][0]}
	for _, unit := range []string{"token=", "a://", "eyJ.", `token:"`, "-----BEGIN PRIVATE KEY-----n ", "TOKEN=a ", "--token ", "curl -u ", "token: ", "token:", "<<E >.env\n", "echo '", "echo ", "hook://", "password: |\n ", "password ", "> ", "kind: Secret data:"} {
		texts["256KiB of "+unit] = strings.Repeat(unit, 256<<10/len(unit))
	}
	for name, text := range texts {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				mask.Secrets(text)
			}
		})
	}
}
