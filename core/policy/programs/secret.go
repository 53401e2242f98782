package programs

import (
	"slices"
	"strings"
)

// SecretName reports whether a variable, option, header or field is named like a secret.
func SecretName(name string) bool {
	if strings.HasPrefix(name, "--no-") || strings.HasPrefix(name, "--ask-") || name == "PWD" {
		return false
	}
	secret, previous := false, ""
	for rest := name; rest != ""; {
		var part string
		part, rest = nextPart(rest)
		switch {
		case part == "":
			continue
		case secretPart(name, previous, part):
			secret = true
		case secret:
			secret = qualifiesSecret(name, part)
		}
		previous = part
	}
	return secret
}

// nextPart cuts the first word off a name in snake, kebab or camel case.
func nextPart(name string) (part, rest string) {
	for i := range len(name) {
		c := name[i]
		switch {
		case c|0x20 < 'a' || c|0x20 > 'z':
			return name[:i], name[i+1:]
		case i > 0 && c <= 'Z' && name[i-1] >= 'a':
			return name[:i], name[i:]
		}
	}
	return name, ""
}

// secretPart reports whether one word of a name, after the one before it, says that the value is secret.
func secretPart(name, previous, part string) bool {
	switch strings.ToLower(part) {
	case "pwd", "bindpw", "rootpw", "psk", "mnemonic", "passwords":
		return true
	case "auth", "credentials", "creds", "pass", "pw":
		return len(name) > len(part) || name == "PASS" || name == "PW"
	case "pat", "salt":
		return previous != ""
	case "signature":
		return isOneOf(previous, "amz", "goog", "access")
	case "pin":
		return isOneOf(previous, "credentials", "secrets", "secret", "auth", "login", "user", "admin", "account", "card", "sim", "security", "hsm")
	case "keys":
		return isOneOf(previous, "api", "secret")
	case "key":
		if part == "KEY" && previous != "" {
			return !isOneOf(previous, "public", "pub", "primary", "foreign", "sort", "partition", "cache")
		}
		return isOneOf(previous, "api", "access", "secret", "private", "account", "auth", "master", "signing", "encryption", "license",
			"app", "application", "client", "subscription", "service", "admin", "shared", "preshared", "session", "role", "functions",
			"credentials", "secrets", "jwt")
	}
	return EndsIn(part, "password", "passwd", "passphrase", "passcode", "cookie", "credential", "token", "authorization", "secret",
		"storepass", "keypass", "sshpass", "requirepass", "dbpass", "bindpass",
		"apikey", "accesskey", "secretkey", "privatekey", "accountkey", "authkey", "presharedkey", "masterkey")
}

// qualifiesSecret reports whether a name still holds a secret when this word follows the secret one: SECRET_KEY_BASE
// does, and TOKEN_FILE does not. Names in lower case are often code, so there only a few words keep it secret.
func qualifiesSecret(name, part string) bool {
	if name != strings.ToUpper(name) {
		return isOneOf(part, "base", "value", "string", "data", "hash", "hex", "b", "prod", "production", "staging", "dev", "live", "new", "old", "confirmation", "v")
	}
	return !isOneOf(part, "file", "path", "dir", "url", "uri", "endpoint", "host", "port", "sock", "name", "id", "arn", "type", "mode", "method",
		"length", "len", "size", "count", "limit", "min", "max", "ttl", "age", "expiry", "expires", "expiration", "lifetime", "timeout", "header",
		"prefix", "pattern", "re", "regex", "env", "var", "field", "enabled", "disabled", "required", "secure", "domain", "user", "username",
		"provider", "backend", "backends", "model", "validators", "hashers", "algorithm", "command", "cmd", "helper", "program", "options", "opts")
}

// PathName reports whether a tool's argument is named like one that holds paths.
// A very long name is taken on trust, since it would be read again for every item of a list.
func PathName(name string) bool {
	const longest = 256
	return len(name) > longest || ContainsAny(strings.ToLower(name), "path", "file", "dir", "folder", "cwd", "source", "src", "dest", "dst", "target")
}

// EndsIn reports whether a name has one of the suffixes, in any case.
func EndsIn(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool {
		return len(name) >= len(suffix) && strings.EqualFold(name[len(name)-len(suffix):], suffix)
	})
}

func isOneOf(part string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return len(word) == len(part) && strings.EqualFold(word, part) })
}

// Passwords says where a command takes a secret that no name gives away.
type Passwords struct {
	// Options are followed by the secret, in the same argument or the next.
	Options string
	// Attached options hold the secret in the same argument only, as in mysql -pSECRET.
	Attached string
	// Pairs are options whose value is a user, a separator and the secret.
	Pairs string
	// Switches are the letters that may stand before such an option in a bundle, as in curl -su.
	Switches string
	// Operand counts from 1 to the first operand that is secret. It is 0 if none is.
	Operand int
	// Logon means that it takes user/secret, as Oracle's tools do.
	Logon bool
	// Settings means that each NAME=value is a secret, whatever the name.
	Settings bool
	// Input means that what the command reads from standard input is secret.
	Input bool
	// InputOptions are those that make it so.
	InputOptions string
}

// PasswordsOf returns where a command takes secrets, once the given word of it has been read after the one before.
func PasswordsOf(before, word string) (p Passwords, ok bool) {
	switch word {
	case "curl":
		return Passwords{Pairs: "-u -U --user --proxy-user", Options: "--oauth2-bearer -b", Switches: "sSfLkviIgGNOJ46"}, true
	case "sqlplus", "sqlldr", "expdp", "impdp", "rman":
		return Passwords{Logon: true}, true
	case "mysqladmin", "mariadb-admin":
		return Passwords{Attached: "-p", Options: "password"}, true
	case "authtoken", "add-authtoken":
		return Passwords{Operand: 1}, before == "ngrok" || before == "config"
	case "useradd", "usermod":
		return Passwords{Options: "-p"}, true
	case "http", "https", "xh":
		return Passwords{Pairs: "-a --auth"}, true
	case "smbclient", "lftp", "etcdctl":
		return Passwords{Pairs: "-U -u --user"}, true
	case "mysql", "mysqldump", "mysqlimport", "mysqlcheck", "mysqlsh", "mariadb", "mariadb-dump", "7z", "7za", "rar", "unrar":
		return Passwords{Attached: "-p"}, true
	case "sshpass", "mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport", "cqlsh", "cypher-shell", "twine":
		return Passwords{Options: "-p"}, true
	case "redis-cli", "valkey-cli":
		return Passwords{Options: "-a AUTH auth"}, true
	case "sqlcmd", "bcp", "mosquitto_pub", "mosquitto_sub", "ipmitool", "zip", "unzip": //nolint:misspell // the broker's name
		return Passwords{Options: "-P", Switches: "rqo"}, true
	case "ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami", "ldappasswd":
		return Passwords{Options: "-w", Switches: "x"}, true
	case "ssh-keygen":
		return Passwords{Options: "-N -P"}, true
	case "add-generic-password", "add-internet-password", "unlock-keychain", "create-keychain":
		return Passwords{Options: "-w -p"}, true
	case "enc":
		return Passwords{Options: "-k -K"}, before == "openssl"
	case "push":
		return Passwords{Options: "-k"}, before == "nuget"
	case "htpasswd":
		return Passwords{Operand: 3, Input: true}, true
	case "-nb", "-bn", "-nbB", "-Bbn", "-nBb", "-bnB":
		return Passwords{Operand: 2}, before == "htpasswd"
	case "xfreerdp", "xfreerdp3":
		return Passwords{Attached: "/p:"}, true
	case "add_user", "change_password", "wpa_passphrase":
		return Passwords{Operand: 2}, true
	case "login":
		if listed("vault bao cargo wandb", before) {
			return Passwords{Operand: 1, Input: true}, true
		}
		return Passwords{Options: "-p", Input: true}, listed("docker podman buildah skopeo nerdctl oras registry auth az oc cf", before)
	case "set", "put", "create", "add":
		if listed("secret secrets versions", before) {
			return Passwords{Options: "-b --body --value", Settings: true, Input: true}, true
		}
		return Passwords{Settings: before == "kv", Input: before == "env"}, before == "kv" || before == "env"
	case "put-secret-value", "create-secret", "put-parameter":
		return Passwords{Options: "--value"}, true
	case "generic":
		return Passwords{Settings: true}, before == "secret"
	case "sudo":
		return Passwords{InputOptions: "-S -kS -Sk --stdin"}, true
	case "passwd":
		if before == "openssl" {
			return Passwords{Operand: 1, Input: true}, true
		}
		return Passwords{Input: true}, true
	case "chpasswd", "smbpasswd", "kinit", "cryptsetup", "--with-token", "--with-api-key", "--passphrase-fd":
		return Passwords{Input: true}, true
	}
	name, fromInput := strings.CutSuffix(word, "-stdin")
	return Passwords{Input: true}, fromInput && SecretName(name)
}
