package service

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/internal/atomicfile"
)

// The gateway's libraries read these variables, though no config names them.
var (
	// ambient ones are taken as they are at each install, so that a proxy can be dropped.
	ambient = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR", "TZ", "XDG_CONFIG_HOME"}
	// postgres ones complete the config's store.url, so they are kept like the config's own.
	postgres = []string{
		"PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGSSLMODE", "PGSSLCERT", "PGSSLKEY", "PGSSLROOTCERT",
	}
)

// Environment holds the variables that the service needs and a login does not give it.
type Environment map[string]string

// EnvironmentFile is where they are kept. Policy protects the state folder, and the sandbox hides it.
func EnvironmentFile(stateDir string) string {
	return filepath.Join(stateDir, "service-environment.json")
}

// ReadEnvironment reads what Save wrote.
func ReadEnvironment(path string) (Environment, error) {
	env := Environment{}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &env)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w; run bot service install again", path, err)
	}
	return env, nil
}

// Getenv prefers this process's variable to the saved one, so that installing again from another shell loses no secret.
func (e Environment) Getenv(name string) string {
	if value := os.Getenv(name); strings.TrimSpace(value) != "" {
		return value
	}
	return e[name]
}

// Capture returns the values of the variables that a config names, and of the others that are set.
func (e Environment) Capture(named []string) Environment {
	captured := Environment{}
	for _, name := range ambient {
		captured[name] = os.Getenv(name)
	}
	for _, name := range slices.Concat(named, postgres) {
		captured[name] = e.Getenv(name)
	}
	maps.DeleteFunc(captured, func(_, value string) bool { return value == "" })
	return captured
}

// Names lists the variables.
func (e Environment) Names() []string { return slices.Sorted(maps.Keys(e)) }

// Save writes the variables to a file that only this user can read.
func (e Environment) Save(path string) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return atomicfile.WritePrivate(path, data)
}

// LoadEnvironment sets a file's variables in this process. Other processes see only the environment that it started with.
func LoadEnvironment(path string) error {
	e, err := ReadEnvironment(path)
	if err != nil {
		return err
	}
	for name, value := range e {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}
