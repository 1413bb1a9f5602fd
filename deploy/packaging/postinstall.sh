#!/bin/sh
set -e
if command -v systemd-sysusers >/dev/null; then
	systemd-sysusers /usr/lib/sysusers.d/unwind.conf
elif ! getent passwd unwind >/dev/null; then
	useradd --system --user-group --home-dir /var/lib/unwind --shell /usr/sbin/nologin unwind
fi
# An upgrade restarts a running daemon; an install starts nothing.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart unwind.service
fi
