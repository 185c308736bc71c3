#!/usr/bin/env bash
# The GitHub Action in action.yml: gets the plugin, checks the manifests, and compares them with the base.
set -euo pipefail

scratch=$(mktemp -d "$RUNNER_TEMP/nodeadm.XXXXXX")
page=$scratch/page.md
result=failed

# However the script ends, the page must not be empty, or it could be taken for an all-clear.
finish() {
  [[ -s $page ]] || echo "**Cannot tell what happens to the nodes.** The job's log says why." >"$page"
  cat "$page" >>"$GITHUB_STEP_SUMMARY"
  printf 'page=%s\nresult=%s\n' "$page" "$result" >>"$GITHUB_OUTPUT"
}
trap finish EXIT

# The message is a workflow command, so it never holds an input.
fail() {
  echo "::error::$1"
  exit 1
}

download_plugin() {
  local version system architecture archive downloads wanted found
  version=${INPUT_VERSION:-$(sed -n 's/^version = "\(.*\)"$/v\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")}
  [[ $version =~ ^v[0-9][0-9A-Za-z.+-]*$ ]] || fail "The input version must name a release, such as v0.3.0."
  case "$RUNNER_OS/$RUNNER_ARCH" in
    Linux/X64) system=linux architecture=amd64 ;;
    Linux/ARM64) system=linux architecture=arm64 ;;
    macOS/ARM64) system=darwin architecture=arm64 ;;
    *) fail "No plugin is released for this runner. Build one, and give its path as the input plugin." ;;
  esac
  archive=kubectl-nodeadm-$version-$system-$architecture.tar.gz
  downloads=${INPUT_DOWNLOADS:-$GITHUB_SERVER_URL/${ACTION_REPOSITORY:-$GITHUB_REPOSITORY}/releases/download/$version}
  fetch() {
    curl --fail --silent --show-error --location --globoff --retry 3 --max-time 300 \
      --output "$scratch/$1" --url "${downloads%/}/$1" || fail "Cannot download $1. Check the inputs version and downloads."
  }
  fetch "$archive"
  wanted=$INPUT_SHA256
  if [[ -z $wanted ]]; then
    fetch checksums.txt
    wanted=$(awk -v name="$archive" '$2 == name { print $1 }' "$scratch/checksums.txt")
  fi
  if command -v sha256sum >/dev/null; then
    found=$(sha256sum <"$scratch/$archive")
  else
    found=$(shasum -a 256 <"$scratch/$archive")
  fi
  [[ ${found%% *} == "$wanted" ]] || fail "$archive does not have the expected checksum."
  tar -xzf "$scratch/$archive" -C "$scratch" kubectl-nodeadm
}

plugin=${INPUT_PLUGIN:-$scratch/kubectl-nodeadm}
[[ -n $INPUT_PLUGIN ]] || download_plugin

base=$INPUT_BASE
if [[ -z $base ]]; then
  [[ -n ${GITHUB_BASE_REF:-} ]] || fail "This is no pull request, so give the input base."
  # Later commits on the base branch would look as if this pull request undid them.
  base=$(git merge-base HEAD "refs/remotes/origin/$GITHUB_BASE_REF") ||
    fail "The checkout lacks the base branch. Give actions/checkout the input fetch-depth: 0."
fi

arguments=()
while IFS= read -r glob; do
  glob=${glob%$'\r'}
  [[ -z $glob ]] || arguments+=("--exclude=$glob")
done <<<"$INPUT_EXCLUDE"
arguments+=(-- "${INPUT_PATH:-.}")

checked=0 compared=0
"$plugin" check -o github "${arguments[@]}" || checked=$?
"$plugin" diff -o markdown "--base=$base" "${arguments[@]}" >"$page" || compared=$?
# diff exits with 1 when something changes, which is no failure.
((checked == 0 && compared <= 1)) || exit 1
[[ -s $page ]] || exit 1
if ((compared == 0)); then result=unchanged; else result=changed; fi
