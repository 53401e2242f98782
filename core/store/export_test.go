package store

import "strings"

// ParseURL lets a test judge a URL without connecting to what it names.
var ParseURL = parseURL

// Migration returns the text of a migration as one database runs it.
func Migration(name string, forPostgres bool) (string, error) {
	d := sqlite
	if forPostgres {
		d = postgres
	}
	text, err := migrationFiles.ReadFile("migrations/" + name)
	return strings.NewReplacer(d.placeholders...).Replace(string(text)), err
}
