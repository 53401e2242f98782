package client_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"approvalbot/core/client"
	"approvalbot/core/wire"
)

// Making a client connects to nothing, so these addresses are never reached.
func TestATokenGoesOverPlainHTTPOnlyToThisMachineOrByChoice(t *testing.T) {
	for address, safe := range map[string]bool{
		"http://127.0.0.1:1": true, "http://LOCALHOST:1": true, "http://[::1]:1": true, "http://0.0.0.0:1": true, "https://gateway.invalid": true,
		"http://gateway.invalid": false, "HTTP://192.0.2.1:1": false, "http://127.0.0.1.invalid": false, "http://localhost.invalid": false,
	} {
		t.Setenv(client.AllowHTTPEnv, "0")
		if _, err := client.New(address, "token"); (err == nil) != safe || !safe && !strings.Contains(err.Error(), client.AllowHTTPEnv) {
			t.Errorf("%s: %v", address, err)
		}
		t.Setenv(client.AllowHTTPEnv, "1")
		if _, err := client.New(address, "token"); err != nil {
			t.Errorf("%s, by choice: %v", address, err)
		}
	}
}

func TestTheSavedTokenIsPrivateAndGoesToItsOwnGatewayAlone(t *testing.T) {
	// Each server answers a status call with the header that it got, as its version.
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"token": "saved", "person": "al", "version": %q}`, r.Header.Get("Authorization"))
	})
	own, other, dir := httptest.NewServer(echo), httptest.NewServer(echo), filepath.Join(t.TempDir(), "state")
	defer own.Close()
	defer other.Close()
	if _, err := client.Join(t.Context(), dir, own.URL+"/", false, wire.Join{}); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(filepath.Join(dir, client.JoinedFile)); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the file is %v, %v", info, err)
	}
	for _, c := range [][3]string{{"", "", "Bearer saved"}, {own.URL, "", "Bearer saved"}, {"", "given", "Bearer given"}, {other.URL, "", ""}} {
		t.Setenv(client.URLEnv, c[0])
		gateway, err := client.FromEnv(dir, c[1])
		if err != nil {
			t.Fatal(err)
		}
		if status, err := gateway.Status(t.Context()); err != nil || status.Version != c[2] {
			t.Errorf("%q: sent %q, %v", c, status.Version, err)
		}
	}
}
