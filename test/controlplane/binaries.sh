#!/bin/sh
# Prints a folder that holds etcd, kube-apiserver and kube-controller-manager.
# It takes the first of: $UNWIND_TEST_BIN, PATH, the cache, conda-forge, and a
# build from Go modules (about 8 minutes). `binaries.sh go` asks for that build.
set -eu

conda_kubernetes=1.34.3
programs="etcd kube-apiserver kube-controller-manager"
module=$(cd "$(dirname "$0")/programs" && pwd)
go_kubernetes=$(sed -n 's|^[[:space:]]*k8s.io/kubernetes v\([0-9.]*\)$|\1|p' "$module/go.mod")
cache=${UNWIND_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/unwind-test}

say() { echo "control plane: $*" >&2; }

complete() {
	for program in $programs; do
		[ -x "$1/$program" ] || return 1
	done
}

# Ends the script if the folder will do.
offer() {
	if complete "$1"; then
		(cd "$1" && pwd)
		exit 0
	fi
}

from_path() {
	paths=$(for program in $programs; do command -v "$program" || exit 1; done) || return 0
	links=$cache/path-$(echo "$paths" | cksum | cut -d' ' -f1)
	mkdir -p "$links"
	echo "$paths" | while read -r path; do
		ln -s "$path" "$links/" 2>/dev/null || true # another caller was first
	done
	offer "$links"
}

fetch_with_conda() {
	conda=$(command -v micromamba || command -v conda) || return 1
	say "fetching Kubernetes $conda_kubernetes from conda-forge"
	"$conda" create --yes --quiet --prefix "$work/env" --override-channels --channel conda-forge \
		"kubernetes-server=$conda_kubernetes" etcd >&2 || return 1
	for program in $programs; do
		cp "$work/env/bin/$program" "$work/" || return 1
	done
}

build_with_go() {
	say "building Kubernetes $go_kubernetes from its Go modules; this takes about 8 minutes, once"
	stamp=k8s.io/component-base/version
	minor=$(echo "$go_kubernetes" | cut -d. -f2)
	flags="-s -w -X $stamp.gitVersion=v$go_kubernetes -X $stamp.gitMajor=1 -X $stamp.gitMinor=$minor"
	go build -C "$module" -buildvcs=false -ldflags "$flags" -o "$work/" \
		go.etcd.io/etcd/server/v3 k8s.io/kubernetes/cmd/kube-apiserver k8s.io/kubernetes/cmd/kube-controller-manager >&2 &&
		mv "$work/server" "$work/etcd"
}

# Programs arrive by rename, so a caller never sees half of one.
provide() {
	offer "$1"
	"$2" || return 0
	mkdir -p "$1"
	for program in $programs; do
		mv -f "$work/$program" "$1/"
	done
	offer "$1"
}

if [ "${1:-}" != go ]; then
	if [ -n "${UNWIND_TEST_BIN:-}" ]; then
		offer "$UNWIND_TEST_BIN"
		say "UNWIND_TEST_BIN=$UNWIND_TEST_BIN must hold $programs"
		exit 1
	fi
	from_path
	offer "$cache/conda-$conda_kubernetes"
fi
offer "$cache/go-$go_kubernetes"

mkdir -p "$cache"
# The lock only saves callers from doing the same work twice.
if command -v flock >/dev/null; then
	exec 9>"$cache/lock"
	flock 9
fi
work=$(mktemp -d "$cache/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

[ "${1:-}" = go ] || provide "$cache/conda-$conda_kubernetes" fetch_with_conda
provide "$cache/go-$go_kubernetes" build_with_go
say "could not get $programs; put them in a folder and name it in UNWIND_TEST_BIN"
exit 1
