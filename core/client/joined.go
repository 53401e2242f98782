package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"syscall"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
)

// JoinedFile is the file in the state folder that holds a Joined.
const JoinedFile = "gateway.json"

// Joined is the gateway that a machine has joined. It is kept in a file because an
// agent's hook may run in a process that never sees a terminal's variables.
type Joined struct {
	URL    string          `json:"url"`
	Token  string          `json:"token"`
	Person approval.Person `json:"person"`
	// AllowHTTP is the choice to send tokens to URL unencrypted.
	AllowHTTP bool `json:"allowHttp,omitempty"`
}

// ReadJoined returns the gateway that a state folder has joined, or nil.
func ReadJoined(stateDir string) (*Joined, error) {
	path := filepath.Join(stateDir, JoinedFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	joined := new(Joined)
	// The decoder's own error could quote the token.
	if json.Unmarshal(data, joined) != nil || joined.URL == "" {
		return nil, fmt.Errorf("%s is damaged; delete it, and run `bot join` with a new invitation", path)
	}
	return joined, nil
}

// Join exchanges an invitation's code for a request token, and saves it with the
// address in a state folder, where only this user can read them.
func Join(ctx context.Context, stateDir, address string, allowHTTP bool, join wire.Join) (Joined, error) {
	allowHTTP = allowHTTP || httpAllowed()
	c, err := remote(address, "")
	if err != nil {
		return Joined{}, err
	}
	defer c.Close()
	if c.exposed && !allowHTTP {
		return Joined{}, plainHTTP(c.base, "pass --allow-http")
	}
	// The file is opened first, because the code works only once.
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return Joined{}, err
	}
	file, err := os.CreateTemp(stateDir, JoinedFile+".*")
	if err != nil {
		return Joined{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	issued, err := do[wire.NewToken](ctx, c, apiCall{method: http.MethodPost, path: wire.JoinPath, body: join})
	if err != nil {
		return Joined{}, err
	}
	if issued.Secret == "" {
		return Joined{}, fmt.Errorf("what answers at %s is not a gateway; check the address", c.base)
	}
	joined := Joined{URL: c.base, Token: issued.Secret, Person: issued.Person, AllowHTTP: c.exposed}
	if err := errors.Join(json.NewEncoder(file).Encode(joined), file.Sync(), file.Close()); err != nil {
		return Joined{}, err
	}
	return joined, os.Rename(file.Name(), filepath.Join(stateDir, JoinedFile))
}
