#!/bin/sh
set -e
# dpkg says "remove" and rpm says 0 when this is not an upgrade.
case "$1" in
remove | 0)
	if [ -d /run/systemd/system ]; then
		systemctl disable --now unwind.service unwind-once.timer
		systemctl stop unwind-once.service
	fi
	;;
esac
