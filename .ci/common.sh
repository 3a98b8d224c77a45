# Sourced by .ci/run and by each step, so that a step can run alone.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
repo=$PWD
host_python=$(command -v python3)

if [ -z "${SCRATCH:-}" ]; then
    SCRATCH=$(mktemp -d)
    trap 'rm -rf "$SCRATCH"' EXIT
fi
export SCRATCH

if [ -z "${SDSM_DATA:-}" ] && [ -d ../shared/data ]; then
    SDSM_DATA=$(cd ../shared/data && pwd)
    export SDSM_DATA
fi
export SDSM_REQUIRE=ros,emulated,nvrtc${SDSM_DATA:+,data}
export PIP_QUIET=1 PIP_ROOT_USER_ACTION=ignore
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

# An installed Python of that version, or else conda-forge's.
python_of() {
    local candidate
    for candidate in "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python "python$1"; do
        if "$candidate" -c 'import ensurepip' 2>/dev/null; then
            command -v "$candidate"
            return
        fi
    done
    local prefix
    prefix=$(mktemp -d -p "$SCRATCH")/python
    micromamba create -q -y -p "$prefix" -c conda-forge "python=$1" pip >&2
    echo "$prefix/bin/python"
}

# Copy the working tree, without what git ignores, to a new folder.
copy_sources() {
    mkdir -p "$1"
    git -C "$repo" ls-files -z --cached --others --exclude-standard |
        tar -C "$repo" --null --ignore-failed-read -cT - | tar -C "$1" -x
}

# Packages that stand in for something come by uv, which takes a fraction of pip's time. Where a
# user would type pip, the steps run pip.
uv_pip() {
    local home=$SCRATCH/uv-$$
    if [ ! -x "$home/bin/uv" ]; then "$host_python" -m pip install --target "$home" uv; fi
    UV_NATIVE_TLS=1 UV_HTTP_TIMEOUT=180 "$home/bin/uv" -q pip "$@"
}
