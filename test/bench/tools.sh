#!/bin/sh
# Prints a PATH that has kubectl and helm: from $UNWIND_TEST_BIN, PATH, the cache
# or conda-forge, in that order.
set -eu

prefix=${UNWIND_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/unwind-test}/bench
PATH=${UNWIND_TEST_BIN:+$UNWIND_TEST_BIN:}$PATH:$prefix/bin

if ! command -v kubectl >/dev/null || ! command -v helm >/dev/null; then
	conda=$(command -v micromamba || command -v conda) || {
		echo "bench: put kubectl and helm on PATH, or install micromamba to have them fetched" >&2
		exit 1
	}
	"$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge kubernetes-client kubernetes-helm >&2
fi
echo "$PATH"
