package programs

import "strings"

// SecretName reports whether a variable, option, header or field is named like a secret.
func SecretName(name string) bool {
	return strings.Contains(name, "TOKEN") || strings.Contains(name, "SECRET") || strings.Contains(name, "PASSWORD")
}
