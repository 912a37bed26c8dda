"""Runs a command on Debian's own kernel, for arm64 or amd64, in QEMU. It needs no KVM or root."""
