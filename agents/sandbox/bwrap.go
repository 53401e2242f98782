//go:build linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"approvalbot/agents/sandbox/guard"
	"approvalbot/agents/sandbox/inside"
)

// bubblewrap is the program that makes the namespaces.
type bubblewrap struct {
	path, version string
	// overlays is set from version 0.11, which mounts them itself.
	overlays bool
}

func findBubblewrap(ctx context.Context) (bubblewrap, error) {
	const fix = "Install it, as in: sudo apt install bubblewrap (or dnf, pacman, zypper)"
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return bubblewrap{}, &guard.UnavailableError{Cause: "bubblewrap is not installed", Fix: fix}
	}
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	var major, minor int
	if err == nil {
		_, err = fmt.Sscanf(string(out), "bubblewrap %d.%d", &major, &minor)
	}
	if err != nil {
		return bubblewrap{}, &guard.UnavailableError{Cause: fmt.Sprintf("%s is not a working bubblewrap (%v)", path, err), Fix: fix}
	}
	return bubblewrap{path, strings.TrimSpace(string(out)), major > 0 || minor >= 11}, nil
}

// command returns the bubblewrap that starts the init process, which finds the given files from descriptor 3.
func (b bubblewrap) command(p *plan, files ...*os.File) (*exec.Cmd, error) {
	args := []string{
		"--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--cap-drop", "ALL",
		"--die-with-parent", "--new-session", "--as-pid-1", "--proc", "/proc", "--dev", "/dev", "--ro-bind", p.self, inside.Program,
	}
	var staged []string
	for _, path := range slices.Sorted(maps.Keys(p.mounts)) {
		m, private := p.mounts[path], p.at(filepath.Dir(path)) == empty
		switch {
		case m.access == empty && private:
			args = append(args, "--dir", path)
		case m.access == empty:
			args = append(args, "--tmpfs", path)
		case m.access == symlink && private:
			args = append(args, "--symlink", m.text, path)
		case m.access == readOnly:
			args = append(args, "--ro-bind", path, path)
		case m.access == shared:
			args = append(args, "--bind", path, path)
		case m.access == copied && b.overlays:
			args = append(args, "--overlay-src", path, "--tmp-overlay", path)
		case m.access == copied:
			args = append(args, "--bind", stagedOverlay(len(staged))+"/merged", path)
			staged = append(staged, path)
		case m.access == replaced:
			file, err := memoryFile(m.text)
			if err != nil {
				return nil, err
			}
			args = append(args, "--ro-bind-data", strconv.Itoa(3+len(files)), path)
			files = append(files, file)
		}
	}
	args = append(args, "--chdir", p.project.cwd, "--", inside.Program, InitCommand)
	if len(staged) > 0 {
		outer := []string{"--unshare-user", "--die-with-parent", "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_DAC_OVERRIDE", "--dev-bind", "/", "/", "--", p.self, OverlayCommand}
		args = slices.Concat(outer, staged, []string{"--", b.path}, args)
	}
	cmd := exec.Command(b.path, args...)
	cmd.Env, cmd.ExtraFiles = []string{}, files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // the terminal's signals are the launcher's to pass on
	return cmd, nil
}

func memoryFile(text string) (*os.File, error) {
	fd, err := unix.MemfdCreate("replaced", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "replaced")
	_, err = file.WriteAt([]byte(text), 0)
	return file, err
}

// stagingFolder exists everywhere, and no sandbox mounts anything from it.
const stagingFolder = "/dev/pts"

func stagedOverlay(i int) string { return stagingFolder + "/" + strconv.Itoa(i) }

// stageOverlays does for an old bubblewrap what --tmp-overlay does. It runs in a namespace that a first bubblewrap
// made, mounts the folders before "--" there, and becomes the command after it, which builds the sandbox.
func stageOverlays(args []string) error {
	split := slices.Index(args, "--")
	if split < 0 || split == len(args)-1 {
		return errOwnCommand
	}
	if err := unix.Mount("tmpfs", stagingFolder, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=700"); err != nil {
		return fmt.Errorf("mount a tmpfs: %w", err)
	}
	for i, lower := range args[:split] {
		dir := stagedOverlay(i)
		err := errors.Join(os.MkdirAll(dir+"/upper", 0o700), os.Mkdir(dir+"/work", 0o700), os.Mkdir(dir+"/merged", 0o700), os.Symlink(lower, dir+"/lower"))
		if err == nil {
			err = unix.Mount("overlay", dir+"/merged", "overlay", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("userxattr,lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work", dir))
		}
		if err != nil {
			return fmt.Errorf("mount an overlay of %s: %w", lower, err)
		}
	}
	// Capabilities belong to a thread, and bubblewrap refuses to start with any.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return unix.Exec(args[split+1], args[split+1:], nil)
}

// explain turns what bubblewrap said as it failed into the way out.
func (b bubblewrap) explain(said string) error {
	said = strings.TrimSpace(said)
	setting := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + name) // most kernels lack some of these
		return strings.TrimSpace(string(value))
	}
	e := &guard.UnavailableError{Cause: "bubblewrap could not make the sandbox (" + said + ")"}
	switch {
	case strings.Contains(said, "overlay"):
		e.Fix = "The folder must be on a file system that overlays can read, with no other mount below it; move it, or point its variable elsewhere"
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		e.Fix = "AppArmor keeps it from user namespaces. Allow them for bubblewrap alone:\n" +
			"  echo 'abi <abi/4.0>, profile bwrap " + b.path + " flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap\n" +
			"  sudo apparmor_parser -r /etc/apparmor.d/bwrap"
	case trace("/.dockerenv").exists || trace("/run/.containerenv").exists:
		e.Fix = "A container refuses user namespaces by default. Run bot sandbox on the host, or start the container with " +
			"--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	case setting("kernel/unprivileged_userns_clone") == "0":
		e.Fix = "Allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1"
	default:
		e.Fix = "It needs user namespaces: check that sysctl user.max_user_namespaces is above 0, and that no container or other sandbox is around this one"
	}
	return e
}
