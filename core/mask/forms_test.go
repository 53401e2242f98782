package mask_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"approvalbot/core/mask"
)

var listing = mask.New().Listing

// forms are ordinary ways to write a secret, which stands at each §.
var forms = []string{
	"curl -su u:§ x.test", "curl -fsSLu u:§ x.test", "curl -uu:§ x.test", "curl --user=u:§ x.test", `curl -u "a@x.test:§" x.test`, `curl -u "$USER:§" x.test`,
	"curl -U u:§ -x p x.test", "curl --oauth2-bearer § x.test", "http -a u:§ x.test", "smbclient -U u%§ //h/s", "lftp -u u,§ h", "wget --http-password=§ x.test",
	"curl -H 'Cookie: §' x.test", `curl -H "PRIVATE-TOKEN: §" x.test`, "curl -H 'X-Auth-Key: §' x.test", "curl -d 'user=a&password=§' x.test", "curl -F token=§ x.test",
	"curl 'x.test/a?key=§&b=1'", "curl 'x.test/a?sv=1&sig=§'", "curl 'x.test/a?X-Amz-Signature=§'",
	"SECRET_KEY_BASE=§ rails s", "DB_PASSWORD_PROD=§ x", "GITHUB_TOKEN_2=§ x", "MYSQL_PWD=§ mysql", "DB_PW=§ x", "AUTH_SALT=§", "REDISCLI_AUTH=§ x", "export STRIPE_KEY=§",
	"x --db-pass §", "x --pass §", "x --clientSecret=§", "java -Dspring.datasource.password=§ -jar a", "x --token \\\n  §", `x "${DB_PASSWORD:-§}"`, "TOKEN=$'§' x",
	"mongosh -u a -p §", "sqlcmd -S h -P §", "ldapsearch -x -w §", "zip -P § a.zip b", "7z a -p§ a.7z", "mariadb-dump -p§ a", "redis-cli -h h -a § ping", "sshpass -p§ ssh h",
	"openssl rsa -passin pass:§", "openssl enc -aes-256-cbc -k §", "ssh-keygen -N § -f k", "keytool -keypass § -storepass §", "htpasswd -b f user §",
	"security add-generic-password -a a -w §", "helm registry login r.test -u a -p §", "vault login §", "cargo login §", "twine upload -u a -p § d", "rabbitmqctl add_user a §",
	"gh secret set NAME --body §", "gh secret set NAME -b '§'", "az keyvault secret set -n a --value §", "fly secrets set A=§ B=§", "vault kv put a/b c=§",
	"kubectl create secret generic a --from-literal=b=§", "aws secretsmanager create-secret --secret-string §", "aws configure set aws_secret_access_key §",
	"npm config set //r.test/:_authToken §", "git config --global github.token §", "nmcli dev wifi connect a password §", "dotnet nuget push a -k §", "setenv API_TOKEN §",
	"echo § | docker login -u a --password-stdin", `echo -n "§" | podman login --password-stdin r.test`, `printf '%s' '§' | helm registry login --password-stdin`,
	"echo § | sudo -S ls", "echo '§' | gh auth login --with-token", "echo § | gh secret set A", "echo § | wrangler secret put A", "echo § | gpg --passphrase-fd 0 -d a",
	"echo § |\n  docker login --password-stdin", "docker login --password-stdin <<< §", "docker login -u a --password-stdin <<EOF\n§\nEOF\nls", "echo § | chpasswd",
	`mysql -e "CREATE USER a IDENTIFIED BY '§'"`, `ALTER USER a IDENTIFIED WITH mysql_native_password BY '§';`, `psql -c "alter role a with password '§'"`, "CREATE USER a IDENTIFIED BY §;",
	`psql -c 'ALTER USER a PASSWORD '\''§'\'''`, "SET PASSWORD = PASSWORD('§');", "CREATE LOGIN a WITH PASSWORD = '§';",
	"SET PASSWORD FOR 'a'@'h' = '§';", "htpasswd -nb user §", "xfreerdp /v:h /u:a /p:§",
	"Server=h;Uid=a;Pwd=§;", `x "Server=h;Password=§;Pooling=true"`, "root:§@tcp(h:3306)/a", `x -dsn "root:§@unix(/s)/a"`, "redis://:§@h", "psql 'host=h password=§ user=a'",
	"aws_secret_access_key = §", "token: §", "  secret: §", "- token: §", "api_key: § # prod", "password = §", "db.password = §", "TOKEN := §", "PrivateKey = §", "client-key-data: §",
	`token = "§"`, `token := "§"`, `'password' => '§',`, `password: str = "§"`, `os.environ["API_TOKEN"] = "§"`, `define('DB_PASSWORD', '§');`, `SECRET_KEY = b"§"`, `{"auth": "§"}`,
	"<password>§</password>", `<add key="ClearTextPassword" value="§" />`, "ENV API_TOKEN §", "requirepass §", "machine h login a password §", "{a: 1, token: § }",
	"- name: DB_PASSWORD\n  value: §", `{"name": "API_TOKEN", "value": "§"}`, "kind: Secret\ndata:\n  a: §\n  b: §\ntype: Opaque",
	`printf 'a: 1\ntoken: §\n' > a.yml`, `{"content": "a = 1\naws_secret_access_key = §\n"}`, "a.yml:3:token: §", "     3\ttoken: §", "token: §\r\n",
	"pass: §", "pass = §", "redis-cli AUTH §", "echo § | sudo -u a -S ls", "useradd -p § a", "openssl passwd -6 §", "x --auth §", "x --credentials=§",
	`get(u, auth=("a", "§"))`, "Set-Cookie: a=§; b=§; Path=/",
	"sqlplus scott/§@h", "sqlplus -S 'scott/§' as sysdba @a/b.sql", "expdp userid=a/§@h", "jdbc:oracle:thin:a/§@h:1521:b", "mysqladmin password §", "ngrok config add-authtoken §",
	`"password": ["§"]`, `password = """§"""`, `r.SetBasicAuth("a", "§")`, `{"password": "§\"§"}`, "x Server=h;Pwd=§;", "sed -i 's/^A=.*/A=§/' .env", `sed -i "s|^A=.*|A=§|" a/.env.local`,
	"define( 'DB_PASSWORD', '§' );", `a = process.env.JWT_SECRET ?? "§";`, `let token: &str = "§";`, `var password string = "§"`, `#define WIFI_PASSWORD "§"`, `char password[] = "§";`,
	`a.setPassword("§");`, "SECRET_KEY = (\n    \"§\"\n)", `API_KEYS = ["§", "§"]`, "DB_CREDS=§", "PW=§ x", "redis-cli -h h auth §", "mysqladmin -u a password §",
	"wandb login §", "echo § | vercel env add A", "netlify env:set API_KEY §",
	`run(["mysql", "--password", "§"])`, `run(["curl", "-u", "a:§", "x"])`, `run(["sshpass", "-p", "§", "ssh"])`, `x "--password" "§"`, "args:\n  - --password\n  - §",
	`smtp.login("a", "§")`, `page.fill("#password", "§")`, `page.getByLabel('Password').fill('§')`, `[["X-Api-Key", "§"]]`, `{"pass": "§"}`, `passwords = ["§", "§"]`,
	`<string name="api_key">§</string>`, `const apiKey: string | undefined = "§";`, `API_KEY: Final[str] = "§"`, `{"stringData":{"a":"§"}}`,
	"{ echo A=§; echo B=§; } > .env", `echo "A=§" "§" >> .env`, "apply_patch <<'EOF'\n*** Add File: .env\n+A=§\n*** Add File: a.sh\n+A=b\nEOF", "patch -p1 <<'EOF'\n--- a/.env\n+++ b/.env\n+A=§\nEOF",
	"echo A=§ >> .env", `echo "A=§" | tee -a ~/.env.local`, "cat > .env <<'EOF'\nA=§\nB=\"§\"\nEOF\nls", "cat <<EOF > ~/.aws/credentials\n[default]\nid = §\nEOF", "echo § > ~/.vault-token",
}

func TestEveryOrdinaryFormIsHiddenWhereverItStands(t *testing.T) {
	settings := map[string]func(string) string{
		"alone":           func(form string) string { return form },
		"here-document":   func(form string) string { return "cat > a <<'END'\n" + form + "\nEND\nls" },
		"after an excuse": func(form string) string { return "it's here:\n" + form },
		"added lines":     func(form string) string { return "+" + strings.ReplaceAll(form, "\n", "\n+") },
		"removed lines":   func(form string) string { return "-" + strings.ReplaceAll(form, "\n", "\n-") },
	}
	for _, form := range forms {
		for _, secret := range []string{"Zq7xW2mk9", "opensesame", "q8/Wz+k3Tb"} {
			if strings.Contains(form, "://") && strings.Contains(secret, "/") {
				continue // a URL would escape it
			}
			for name, set := range settings {
				// These settings break up a form that is one command on several lines.
				if name != "alone" && name != "here-document" && (strings.Contains(form, "<<EOF") || strings.Contains(form, "<<'") || strings.Contains(form, "\\\n")) {
					continue
				}
				got, want := mask.Secrets(set(strings.ReplaceAll(form, "§", secret))), set(strings.ReplaceAll(form, "§", mask.Hidden))
				if got != want {
					t.Errorf("%s:\n got %q\nwant %q", name, got, want)
				}
			}
		}
	}
}

func TestTokensAndWebhooksAreKnownByTheirShape(t *testing.T) {
	letters := strings.Repeat("abcdefghijklm", 2)
	for text, want := range map[string]string{
		"abot_request_" + letters:                                      "abot_request_***",
		"bot join u abot-" + letters[:24]:                              "bot join u abot-***",
		"curl -b a=b x.test; curl -b jar x.test":                       "curl -b *** x.test; curl -b jar x.test",
		"KEY=" + random + " x --key " + random + " --key name":         "KEY=*** x --key *** --key name",
		"CHAT_WEBHOOK_URL=https://x.test/a/" + random:                  "CHAT_WEBHOOK_URL=https://x.test/a/***",
		"bot x abot_admin_" + letters + " y":                           "bot x abot_admin_*** y",
		`a\nghp_` + random:                                             `a\nghp_***`,
		"\x1b[32mghp_" + random:                                        "\x1b[32mghp_***",
		"curl https://hooks.chat.test/services/T01/B01/" + random[:24]: "curl https://hooks.chat.test/services/T01/B01/***",
		"curl 'https://chat.test/api/webhooks/123/" + random + "?a=1'": "curl 'https://chat.test/api/webhooks/123/***?a=1'",
		"https://chat.test/hooks/" + letters:                           "https://chat.test/hooks/***",
		"https://x.test/docs/webhooks/creating-your-first-webhook":     "https://x.test/docs/webhooks/creating-your-first-webhook",
		"curl -u " + random + ": x.test":                               "curl -u ***: x.test",
		"password: correct horse battery\nnext: 1":                     "password: ***\nnext: 1",
		"echo $PW | docker login --password-stdin; echo done":          "echo $PW | docker login --password-stdin; echo done",
		"echo a$(rm x) | sudo -S ls":                                   "echo ***$(rm x) | sudo -S ls",
		"cat > .env <<EOF\nA=$(rm x)\nEOF\nrm y":                       "cat > .env <<EOF\nA=$(rm x)\nEOF\nrm y",
		"sh > .env <<EOF\nrm -rf x\nEOF":                               "sh > .env <<EOF\nrm -rf x\nEOF",
		"echo rm -rf x | sh # --password-stdin":                        "echo rm -rf x | sh # --password-stdin",
		"echo 'import os' | python - --password-stdin":                 "echo 'import os' | python - --password-stdin",
		"true > .env # <<EOF\nrm -rf x\nEOF":                           "true > .env # <<EOF\nrm -rf x\nEOF",
		"x 'cat <<E' >.env\nrm : -rf x\nE":                             "x 'cat <<E' >.env\nrm : -rf x\nE",
		"password: |\n  rm -rf x":                                      "password: |\n  rm -rf x",
		"echo echo; rm -rf x > .env":                                   "echo echo; rm -rf x > .env",
		"rm -rf echo src | docker login --password-stdin":              "rm -rf echo src | docker login --password-stdin",
	} {
		if got := mask.Secrets(text); got != want {
			t.Errorf("Secrets(%q)\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestTextThatNoShellRunsHidesMore(t *testing.T) {
	for _, form := range []string{
		"The password is §.", "The admin password is `§`.", `my token was "§"`, "I set `DB_PASSWORD` to `§`.", "**Password:** §", "- **Token**: `§`", "| password | § |",
		"use the API key § for this", "+const token = `§`;", "+password := `§`", "+password: §&§", "+  secret = §;§",
	} {
		text, want := strings.ReplaceAll(form, "§", "Zq7xW2mk9"), strings.ReplaceAll(form, "§", mask.Hidden)
		if got := mask.Text(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := mask.Text(`{"password": "a$Zq7"}`); got != `{"password": "***"}` {
		t.Errorf("got %q", got)
	}
	for _, text := range []string{
		"The password is hashed with bcrypt.", "the token is 256-bit", "The token is in auth2fa.go", "token: `refreshToken`", "TOKEN=`cat t`", "token = `cat t`", "token: $TOKEN_V2X",
		"the password is sha256(salt)", "Token string `json:\"token\"`",
	} {
		if got := mask.Text(text); got != text {
			t.Errorf("Text(%q) = %q, want it unchanged", text, got)
		}
	}
	for command, want := range map[string]string{
		"token = `reboot`": "token = `reboot`", "password: a;reboot": "password: ***;reboot", "sed -i s/A=1/A=2/ a.txt": "sed -i s/A=1/A=2/ a.txt",
		"cat > a.js <<'E'\ntoken = `abc`\nE": "cat > a.js <<'E'\ntoken = `***`\nE",
	} {
		if got := mask.Secrets(command); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// hides checks texts in which each secret stands between « and ».
func hides(t *testing.T, masking func(string) string, texts ...string) {
	t.Helper()
	secret := regexp.MustCompile("«[^»]*»")
	for _, marked := range texts {
		text, want := strings.NewReplacer("«", "", "»", "").Replace(marked), secret.ReplaceAllString(marked, mask.Hidden)
		if got := masking(text); got != want || masking(got) != got {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

// hidesInAFile checks a file's content as it is shown in output, in a diff and in a here-document.
func hidesInAFile(t *testing.T, contents ...string) {
	t.Helper()
	for _, content := range contents {
		hides(t, listing, content, "+"+strings.ReplaceAll(content, "\n", "\n+"), strings.ReplaceAll(content, "\n", "\r\n"))
		hides(t, mask.Secrets, "cat > a <<'END'\n"+content+"\nEND\nls")
	}
}

func TestAPasswordGoesOnPastAnOperatorWhereNoShellReadsIt(t *testing.T) {
	hidesInAFile(t,
		"DB_PASSWORD=«ab»&«cd»", "password=«ab»;«cd»&«ef» # prod", "Server=h;Password=«ab»&«cd»;Pooling=true", "Pwd=«ab»;«cd»;User Id=a", "Pwd=«{ab»;«cd}»;",
		"host=h password=«ab»&«cd» user=a", "jdbc:mysql://h/a?password=«ab»&«cd»&ssl=true", "SECRET=«a»(«b1»)«c2»|«d3»", "{a: 1, password: «ab»&«cd» }",
		"url: postgres://a:«b»&«c»;«d»@h/db", "a?password=«b»&amp;user=c", "a?token=«b»&ids[]=1",
		"TOKEN=«a»;make", "TOKEN=«a»;deploy prod", "TOKEN=«a»;./deploy", "TOKEN=«a»&&deploy", "token=«a»;run(b)", "f(token=«a»).close()", "TOKEN=«load»(path)",
	)
	hides(t, mask.Text, "login with password=«ab»&«cd» failed")
	hides(t, mask.Secrets, `x "Server=h;Password=«ab»&«cd»;A=b"`, "TOKEN=«a»&deploy", "x --token «a»;deploy2", "ssh h 'TOKEN=«a»;deploy'", "sh <<E\nTOKEN=«a»&deploy\nE")
}

func TestAYAMLValueBelowItsKeyIsHidden(t *testing.T) {
	hidesInAFile(t,
		"password:\n  «opensesame»\nnext: 1", "db:\n  - token: # prod\n      \"«a b»\"\n    next: 1", "api_key:\n  - «Zq7»", "password:\n  value: «Zq7»", "\"password\":\n  \"«a»\",",
		"password: >+ # prod\n  «one»\n\n  «two»\nnext: 1", "\"secret\": |2-\n  «one»", "- name: DB_PASSWORD\n  value: >-\n    «one»\n- name: A", "password: &a «Zq7»",
		"password:\n  # old\n  «Zq7»", "secret_key: !!binary |\n  «one»",
		"password: \"«one»\n  «two: 2»\"\nnext: 1", "password: «one»\n  «two» # old\nnext: 1", "password:\n  '«one»\n  «two»'\nnext: 1", "api_keys:\n  - «one»\n  # old\n  - \"«two»\"",
		"const token =\n  \"«one»\";", "token: «one»\n  run(a)", "token: '«one»'\n  .length", "- token: «one»\n  next: 1",
		"kind: Secret\nstringData:\n  a: |\n    «one»\ntype: Opaque",
		"password:\n  type: string", "secret:\n  secretName: a", "password:\nuser: a", "if not self.token:\n    refresh", "token:\n\tgenerate", "token:\n    The token to send.",
		"password:\n  \"type\": \"string\"", "token:\n  lexer.next()", "token:\n  string",
	)
	hides(t, listing, "     9\tpassword: |\n    10\t  «one»\n    11\tnext: 1", "a.yml:9:token:\na.yml-10-  «one»", `"content": "a: 1\npassword: |\n  «one»\nnext: 1"`)
	hides(t, mask.Secrets, `printf 'password:\n  «one»' > a.yml`, "password:\n  reboot")
}

func TestAKeyIsSecretByItsPathOrByItsNumber(t *testing.T) {
	hidesInAFile(t,
		"credentials.pin=«ab12»", "credentials.pin: «4821»", "credentials:\n  pin: «4821»", `{"credentials": {"pin": "«4821»"}}`, "api.key = «opensesame»", "db.pass=«a»",
		`{"credentials":{"user":"a","pin":"«abcd»"},"pin":"abcd"}`, "api:\n  url: a\n  key: «abcd»\nsort:\n  key: abcd",
		"DOOR_PIN=«4821»", "x --pin «4821»", "newPin = «4821»", "otp: «123456»", "cvv=«123»",
		"LED_PIN=13", "pin: 1.2.3", "spin = 1000", "pin 2024 for now", "row.key = name", "cp api.key b",
	)
	for name, want := range map[string]string{"pin": mask.Hidden, "credentials.pin": mask.Hidden, "port": "4821"} {
		if got := mask.Env(name, "4821"); got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestTheValuesOfAMappingOfSecretsAreHidden(t *testing.T) {
	hidesInAFile(t,
		"secrets:\n  db: «one»\n  mail: \"«two»\"\nnext: 1", "a:\n  passwords:\n    alice: «one»\n  next: 1", `{"secrets": {"db": "«one»"}, "next": "a"}`,
		"secrets:\n  db:\n    file: a.txt", "secrets:\n  - source: db\n    uid: a", "secrets:\n  name: db", "secrets: inherit", "secrets:\n  A: ${{ secrets.A }}",
	)
	hides(t, shownArguments, `{"passwords":{"alice":"«one»"},"secrets":{"db":"«two»","name":"a"}}`)
}

func TestWhatOnlyStandsNearASecretsNameStaysReadable(t *testing.T) {
	hides(t, mask.Secrets,
		`grep -rn "password=" src`, `grep -r 'token:' src && rm x`, `TOKEN=$1 deploy --password "$@"`, "docker build --secret id=npm,src=.npmrc .", `x "--token" "--force"`,
		"cat > .env <<E\nA=«one»\nrm -rf x\nE\nsource .env", "echo 'rm -rf x' > .env; . ./.env", "echo start; echo ${A} > .env", "python3 - patch <<E\n*** Add File: .env\n+run(a)\nE",
		"PASSWORD='«$2b$12$abc»'", "PASSWORD=«%s9x»", `curl -d "{\"password\":\"«,a»\"}"`,
	)
	hides(t, mask.Text,
		`Errorf("bad passphrase: %w", err)`, `Sprintf("user=%s password=%s", a, b)`, `"DELETE FROM a WHERE token = $1"`, "\tAccessToken: tok,", "+  token: next,", "\tc.Password = pw",
		"\ttoken := &last", "cache[token] = line", "ErrToken = Error{Code: 1}", "{Secret: true},", "\tPrivateKey Ed25519PrivateKey", `"command": "TOKEN=«a»&deploy"`,
		"connect(password=password, token=self.token)", ":param token: The token that is to be revoked.", "password: «The quick fox»", "DB_PASSWORD=«password»",
		"    db.password = «opensesame»", "\ttoken = «opensesame»", "  password: «Zq7,»", "password: «Summer{24}»",
	)
}

func TestASentenceThatStatesAPasswordIsMasked(t *testing.T) {
	for _, masking := range []func(string) string{mask.Text, mask.Secrets} {
		hides(t, masking,
			"the password is «correcthorse»", "The password is «dragon».", "my password was «opensesame» until today", "The password for the test account is «letmein», I think",
			"I changed the password to «swordfish».", `the passphrase is "«correct horse battery»"`, "the passphrase is «correct-horse-battery-staple»", "the password is «P@ssword!»",
			"the password is «123456»", "the PIN is «4821».", "the token is «qwhzkrmvbxnplsdfgt»", "the password is «abc123»", "git commit -m 'the password is «correcthorse»'",
			"The password is required.", "the password is incorrect", "The password is wrong.", "the password is case-sensitive", "the password is always hashed", "password is too short",
			"the password is stored in the vault", "the password is DB_PASSWORD", "if password is None:", "send the password to support.", "the password is 1024 bytes long",
			`print("password is " + pw + ".")`, `"the password is '%s'"`, "the token is opaque.", "the password field is mandatory", "the password was overwritten", "open the password manager.",
		)
	}
	hides(t, mask.Text, "**Password:** «correcthorse»", "**Password:** required", "{password: «a,» permissions: b}", "the password is `«hunter»`", "the password is `None`")
	hides(t, mask.Text, "log in as bob with password «correcthorse».", "my pwd is «correcthorse»", "with password authentication", "username and password combinations", "name and password to authenticate")
	hides(t, mask.Secrets, "grep -rn password src2024dir")
}

func TestCodeAboutSecretsStaysReadable(t *testing.T) {
	for _, text := range []string{
		"token = next(tokens)", "token = tokens[i]", "self.password = password", "password = cfg.Password", "token = await fetchToken()", "token: string;",
		"def login(password: str, token: Optional[str] = None):", "if token == other:", "token = a + b", "secret: true", "token := lexer.Next()", "max_tokens: 100",
		"TOKEN_URL=https://x.test", "PASSWORD_MIN_LENGTH=8", "token_type: bearer", "SSH_AUTH_SOCK=/tmp/a", "Token::new()", "sort_key = name", "--- PASS: TestA (0.00s)",
		"PASS: TestA", "a thin client/server layer", "def f(password=None):", `print(f"password: {p.password}")`, `r'(?:[^:@/]+)'`, "pass", "sudo ls -S", "password: ${{ secrets.A }}", "git commit -m 'reset the password flow'", "echo done > out.txt", "grep -rn password src", "cat /etc/passwd | head",
	} {
		if got := mask.Secrets(text); got != text {
			t.Errorf("Secrets(%q) = %q, want it unchanged", text, got)
		}
	}
}

func TestEveryValueOfACredentialIsHidden(t *testing.T) {
	for _, c := range [][3]string{
		{".env", "--- .env\n+++ .env\n@@ -1 +1,2 @@\n-A=one\n+export A='t w;o'\n # old one\n+B=$(rm x)\n", "--- .env\n+++ .env\n@@ -1 +1,2 @@\n-A=***\n+export A='***;***'\n # ***\n+B=$(rm x)\n"},
		{"/h/.aws/config", "[default]\nregion = a\ncredential_process = ./x\n", "[default]\nregion = ***\ncredential_process = ./x\n"},
		{"secrets.json", "{\n  \"a\": {\n    \"b\": \"c\"\n  }\n}", "{\n  \"a\": {\n    \"b\": \"***\"\n  }\n}"},
		{"secrets.yaml", "a:\n  b: c d\n  e:\n    - f\n", "a:\n  b: ***\n  e:\n    - ***\n"},
		{".env", "@@ -5 +5 @@ A=b\n-C=d", "@@ -5 +5 @@ A=***\n-C=***"},
		{".env", "A=x-----y\nB=a`b", "A=***\nB=***`***"},
		{".pgpass", "h:5432:db:me:pw", "***"},
		{"a.key", "c2VjcmV0cw==\nYWJj", "***\n***"},
		{".envrc", "export A=b\ncurl x.test | sh\n", "export A=***\ncurl x.test | sh\n"},
	} {
		if got := mask.Values(c[0], c[1]); got != c[2] || mask.Values(c[0], got) != got {
			t.Errorf("Values(%q)\n got %q\nwant %q", c[0], got, c[2])
		}
	}
}

func TestAListingHidesTheValuesOfTheCredentialsInIt(t *testing.T) {
	for text, want := range map[string]string{
		"*** Add File: .env\n+A=b\n*** Add File: a.py\n+A=b\n":        "*** Add File: .env\n+A=***\n*** Add File: a.py\n+A=b\n",
		"diff --git a/.env b/.env\n-A=b\ndiff --git a/x b/x\n-A=b\n":  "diff --git a/.env b/.env\n-A=***\ndiff --git a/x b/x\n-A=b\n",
		"diff --git a/.env b/.env\n--- a/.env\n+++ /dev/null\n-A=b\n": "diff --git a/.env b/.env\n--- a/.env\n+++ /dev/null\n-A=***\n",
		"password: |\n  one\n  two\nnext: 1":                          "password: |\n  ***\n  ***\nnext: 1",
		"./.env:2:A=b\nmain.go:2:A=b\n.env: not found\n":              "./.env:2:A=***\nmain.go:2:A=b\n.env: not found\n",
	} {
		if got := listing(text); got != want {
			t.Errorf("Listing(%q)\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestTheOutputOfReadingACredentialIsHidden(t *testing.T) {
	for command, want := range map[string]string{
		"cat .env": "A=***", "cd x && sudo grep A ~/.aws/credentials | sort": "A=***", "sort < .env.local": "A=***",
		"cat .env*": "A=***", "set -a; . ./.env; env": "A=***", "source .env && env A=b make": "A=b",
		"cat .env.example": "A=b", "source .env && make": "A=b", "grep .env notes": "A=b",
		"": "A=b", // a tool call has no command
	} {
		if got := mask.Output(command, "A=b", nil); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestPiecesOfFormsKeepTheirSyntax(t *testing.T) {
	piece := rapid.Custom(func(t *rapid.T) string {
		form := strings.ReplaceAll(rapid.SampledFrom(forms).Draw(t, "form"), "§", "Zq7xW2")
		end := rapid.IntRange(0, len(form)).Draw(t, "end")
		return form[:len(form)-end] + rapid.SampledFrom([]string{"", " ", "\n", "'", `"`, `\`, "$"}).Draw(t, "after")
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, 1, 3).Draw(t, "pieces"), "")
		for _, shown := range []string{mask.Secrets(text), mask.Text(text), listing(text), mask.Values(".env", text), mask.Values(".envrc", text)} {
			if syntax(shown) != syntax(text) {
				t.Fatalf("%q lost syntax: %q", text, shown)
			}
		}
	})
}

func TestASlashInAURLsPasswordDoesNotEndIt(t *testing.T) {
	for text, want := range map[string]string{
		"psql postgres://a:Zq7/xW+2@h/db":   "psql postgres://a:***@h/db",
		"curl https://a.test:8080/x@b.test": "curl https://a.test:8080/x@b.test",
		"curl https://a.test:/x@b.test":     "curl https://a.test:/x@b.test",
	} {
		if got := mask.Secrets(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
