package e2e

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
	"strings"
	"testing"

	"approvalbot/internal/bottest"
)

// serviceUser returns the ids of a user with a group of its own, as the Debian package makes one.
func serviceUser(t *testing.T) (uid, gid int) {
	service, err := user.Lookup("daemon")
	if err != nil || os.Geteuid() != 0 {
		t.Skip("giving files away needs root, and the user daemon")
	}
	uid, _ = strconv.Atoi(service.Uid)
	gid, _ = strconv.Atoi(service.Gid)
	return uid, gid
}

func TestAConfigThatRootLendsToTheServiceIsNotLoose(t *testing.T) {
	t.Parallel()
	uid, gid := serviceUser(t)
	g := bottest.New(t, "")
	own := func(uid int, mode os.FileMode) {
		if err := cmp.Or(os.Chown(g.ConfigPath, uid, gid), os.Chmod(g.ConfigPath, mode)); err != nil {
			t.Fatal(err)
		}
	}
	own(0, 0o640)
	g.Bot("security", "audit", "--strict").Expect(0, "No risks found")
	own(0, 0o644)
	g.Bot("security", "audit").Expect(0, "can read", "chmod 640")
	g.Bot("doctor").Expect(0, "chmod 640")
	own(0, 0o660)
	g.Bot("security", "audit").Expect(0, "can change", "chmod 640")
	own(uid+1, 0o640)
	g.Bot("security", "audit").Expect(0, "can read", "chmod 600")
}

func TestRootLeavesNoFilesThatWouldLockTheServiceOut(t *testing.T) {
	t.Parallel()
	uid, gid := serviceUser(t)
	g := bottest.New(t, "")
	g.Bot("token", "create", "--state-dir", "other").Expect(0)
	g.Bot("backup", "--state-dir", "other", "backup.db").Expect(0)
	if err := cmp.Or(os.Mkdir(g.StateDir, 0o700), os.Chown(g.StateDir, uid, gid)); err != nil {
		t.Fatal(err)
	}
	for command, status := range map[string]int{"doctor": 1, "doctor --send": 1, "token create": 77, "restore backup.db": 77} {
		g.Bot(strings.Fields(command)...).Expect(status, "sudo -u daemon")
	}
	if files, err := os.ReadDir(g.StateDir); err != nil || len(files) > 0 {
		t.Errorf("the state folder holds %v, %v", files, err)
	}
}
