package service

import (
	"encoding/xml"
	"slices"
	"testing"
)

func TestLaunchdGetsEachArgumentAsItIs(t *testing.T) {
	argv := []string{"/opt/R&D <tools>/bot", "serve", "--state-dir", `/home/o'neil/"state"`}
	var plist struct {
		Arguments []string `xml:"dict>array>string"`
	}
	if err := xml.Unmarshal([]byte(launchd("/home", argv[3], 501).definition(argv)), &plist); err != nil || !slices.Equal(plist.Arguments, argv) {
		t.Errorf("got %q, %v", plist.Arguments, err)
	}
}
