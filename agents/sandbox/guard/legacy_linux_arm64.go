package guard

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_AARCH64

func legacyRules() []unix.SockFilter { return nil }

func modernForm(number uint32, a arguments) (uint32, arguments) { return number, a }
