#!/bin/sh
# Installs the program that is named, if it is missing, with the system's package manager.
# For `python` it prints the interpreter to use.
set -eu

install() { # the packages for apt, for dnf and for Homebrew
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  if command -v brew >/dev/null && [ "$(uname)" = Darwin ]; then
    set -- brew install $3
  elif command -v apt-get >/dev/null; then
    echo "Installing $1." >&2
    $sudo apt-get update -qq >&2
    set -- $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $1
  elif command -v dnf >/dev/null; then
    set -- $sudo dnf install -y $2
  else
    echo "Found none of apt, dnf and Homebrew. Install the likes of $1, and run this again." >&2
    return 1
  fi
  "$@" >&2
}

find_python() {
  for python in ${PYTHON:-python3} python3.13 python3.12 python3.11; do
    if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  return 1
}

case $1 in
python)
  find_python || { install python3-venv python3.12 python@3.13 && find_python; } ||
    { install python3.11-venv python3.11 python@3.11 && find_python; }
  ;;
redis)
  command -v redis-server >/dev/null || command -v valkey-server >/dev/null || install redis-server redis redis
  ;;
goaccess)
  { command -v goaccess && env time -f "" true; } >/dev/null 2>&1 || install "goaccess time" "goaccess time" goaccess
  ;;
prometheus)
  command -v promtool >/dev/null || install prometheus golang-github-prometheus prometheus
  ;;
wrk)
  command -v wrk >/dev/null || install wrk wrk wrk
  ;;
node)
  command -v npm >/dev/null || install "nodejs npm" "nodejs npm" node
  ;;
chromium)
  command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null ||
    [ -d "/Applications/Google Chrome.app" ] || install chromium chromium google-chrome
  ;;
maven)
  if ! command -v mvn >/dev/null || ! java -version >/dev/null 2>&1; then
    install "maven default-jre-headless" maven "maven temurin"
  fi
  ;;
esac
