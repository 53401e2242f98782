package preset

import (
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
)

// Credential reports whether a path is, by its name, a file or folder that holds secrets. Case is
// ignored, because macOS ignores it. The path may be relative or absolute.
func Credential(name string) bool {
	name = fold(path.Clean(name))
	return credentialFolder(name) || secretFile(path.Split(name))
}

// credentialFolder reports whether everything below a folder is a credential.
func credentialFolder(name string) bool {
	parent := ""
	for part := range strings.SplitSeq(fold(name), "/") {
		if secretFolder(parent, part) {
			return true
		}
		parent = part
	}
	return false
}

// fold maps every spelling that a case-insensitive file system takes for one name to the same text.
func fold(name string) string {
	if !pathname.ASCII(name) {
		name = strings.ToUpper(name)
	}
	return strings.ToLower(name)
}

func secretFolder(parent, name string) bool {
	switch name {
	case ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store", ".secrets", ".oci":
		return true
	case "gcloud", "gh", "op", "rclone", "approvalbot":
		return parent == ".config"
	case "credentials":
		return parent == ".openclaw"
	case "keyrings":
		return parent == "share"
	case "keychains":
		return parent == "library"
	}
	return false
}

func secretFile(dir, name string) bool {
	name = strings.TrimSuffix(name, "~")
	ext := path.Ext(name)
	switch ext {
	case ".example", ".sample", ".template", ".dist", ".pub":
		return false
	case ".bak", ".old", ".orig", ".backup", ".swp":
		return secretFile(dir, strings.TrimSuffix(name, ext))
	case ".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".keytab",
		".tfstate", ".tfvars", ".ovpn", ".secret", ".secrets", ".kubeconfig":
		return true
	}
	switch name {
	case ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".git-credentials",
		".dockercfg", ".s3cfg", ".boto", ".vault-token", ".dev.vars", ".claude.json", "openclaw.json", "kubeconfig", "serviceaccountkey.json",
		".bash_history", ".zsh_history", ".psql_history", ".mysql_history":
		return true
	case "config.json":
		return path.Base(dir) == ".docker"
	case "auth.json":
		return path.Base(dir) == ".codex"
	case "token":
		return slices.Contains([]string{"huggingface", "serviceaccount", "secrets"}, path.Base(dir))
	case "environ":
		return strings.HasPrefix(dir, "/proc/")
	case "shadow", "gshadow":
		return path.Base(dir) == "etc"
	}
	if hasAnyPrefix(name, ".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519") {
		return true
	}
	// secrets.yaml holds secrets; secrets.py is a program.
	return slices.Contains([]string{"", ".json", ".yaml", ".yml", ".toml", ".ini", ".txt", ".xml", ".csv", ".properties"}, ext) &&
		(secretStem(strings.TrimSuffix(name, ext)) || path.Base(dir) == "secrets" || path.Base(dir) == ".env")
}

func secretStem(stem string) bool {
	switch stem {
	case "credentials", ".credentials", "secret", "secrets", "oauth_creds", "application_default_credentials":
		return true
	}
	return hasAnyPrefix(stem, "client_secret", "service-account", "service_account", "secrets.", "credentials.")
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}
